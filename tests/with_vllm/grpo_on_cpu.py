"""train/grpo.py for the CPU build of vLLM. The recipe refuses `use_vllm` without a GPU, and this lifts that check."""

from grpo import main
from lost_update_train.settings import plan

if __name__ == "__main__":
    plan.check_machine = lambda config: None
    main()
