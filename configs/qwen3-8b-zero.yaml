# For configs/accelerate/zero3.yaml. DeepSpeed takes TRL's stock update, whose memory `token_budget` does not bound.
extends: qwen3-1.7b
model_name_or_path: Qwen/Qwen3-8B
learning_rate: 1.0e-5
per_device_train_batch_size: 4
gradient_accumulation_steps: 16
warm_start_steps: 0  # DeepSpeed takes one trainer in a process
anchor: 0
