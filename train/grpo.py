"""accelerate launch train/grpo.py [--config NAME_OR_PATH] [--dry-run] [--any_field VALUE]"""

from lost_update_train.main import main

if __name__ == "__main__":
    main()
