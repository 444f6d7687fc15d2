# `make gpu`: two steps of the GPU recipe on the smallest Qwen3.
extends: qwen3-1.7b
model_name_or_path: Qwen/Qwen3-0.6B
learning_rate: 3.0e-5
warmup_steps: 0
warm_start_steps: 2
check_warm_start: false  # two steps may well teach nothing
expert_steps: 1
max_steps: 2
per_device_train_batch_size: 16
stages: [{T0: 1, T1: 1}]
validation_episodes: 4
