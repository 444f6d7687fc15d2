"""train/grpo.py for DeepSpeed's CPU accelerator. `use_cpu` would turn DeepSpeed off, and bfloat16 asks for it."""

import pytest

from lost_update_train.main import main

patch = pytest.MonkeyPatch()
patch.setattr("transformers.training_args.is_torch_bf16_gpu_available", lambda: True)
main()
