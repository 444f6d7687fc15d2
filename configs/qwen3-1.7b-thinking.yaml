extends: qwen3-1.7b
thinking: true
