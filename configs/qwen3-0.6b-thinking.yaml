extends: qwen3-0.6b
thinking: true
warm_start_steps: 0  # the scripts do not think
