extends: qwen3-4b
thinking: true
warm_start_steps: 0  # the scripts do not think
