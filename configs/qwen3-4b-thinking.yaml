extends: qwen3-1.7b
model_name_or_path: Qwen/Qwen3-4B
thinking: true
warm_start_steps: 0  # the scripts do not think
