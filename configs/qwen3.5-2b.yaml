# Qwen3.5 takes TRL's stock update, whose memory `token_budget` does not bound, so a step's 64 rollouts go in 32 parts.
# The other Qwen3.5 recipes extend this one. None has been run on a GPU.
extends: qwen3-1.7b
model_name_or_path: Qwen/Qwen3.5-2B
per_device_train_batch_size: 2
gradient_accumulation_steps: 32
warm_start_batch_size: 2
