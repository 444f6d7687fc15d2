extends: qwen3-1.7b
model_name_or_path: Qwen/Qwen3-0.6B
learning_rate: 3.0e-5
thinking: true
warm_start_steps: 0  # the scripts do not think
