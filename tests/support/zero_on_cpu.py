r"""train/grpo.py for DeepSpeed's CPU accelerator.

It pretends that a GPU with bfloat16 exists. Otherwise transformers demands `use_cpu`, which turns DeepSpeed off.
No test runs it, since DeepSpeed first compiles C++:

    export PYTHONPATH=tests:scripts
    python -c 'import pathlib, support.models as m; m.save_tiny_model(pathlib.Path("runs/tiny"))'
    DS_ACCELERATOR=cpu accelerate launch --config_file configs/accelerate/zero3.yaml --num_processes 2 \
        tests/support/zero_on_cpu.py --config qwen3-8b-zero --model_name_or_path runs/tiny --use_cpu false \
        --ddp_backend gloo --dtype bfloat16 --size small --max_steps 2 --save_steps 1 --warmup_steps 0 \
        --per_device_train_batch_size 2 --gradient_accumulation_steps 2 --per_device_eval_batch_size 2 \
        --num_generations 2 --validation_episodes 1 --use_vllm false --report_to none
"""

import pytest

from grpo import main

patch = pytest.MonkeyPatch()
patch.setattr("transformers.training_args.is_torch_bf16_gpu_available", lambda: True)
main()
