extends: qwen3-0.6b
thinking: true
