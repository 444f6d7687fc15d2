extends: qwen3-1.7b
thinking: true
warm_start_steps: 0  # the scripts do not think
