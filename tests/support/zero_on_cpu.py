"""train/grpo.py for DeepSpeed's CPU accelerator.

It pretends that a GPU with bfloat16 exists. Otherwise transformers demands `use_cpu`, which turns DeepSpeed off.
"""

import pytest

from grpo import main

patch = pytest.MonkeyPatch()
patch.setattr("transformers.training_args.is_torch_bf16_gpu_available", lambda: True)
main()
