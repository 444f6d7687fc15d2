extends: qwen3-8b
thinking: true
warm_start_steps: 0  # the scripts do not think
