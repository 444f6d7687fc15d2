extends: qwen3-8b
thinking: true
vllm_gpu_memory_utilization: 0.4  # leaves room for the update on longer transcripts
