extends: qwen3-4b
thinking: true
