extends: qwen3-8b
thinking: true
warm_start_steps: 0  # the scripts do not think
vllm_gpu_memory_utilization: 0.4  # leaves room for the update on longer transcripts
