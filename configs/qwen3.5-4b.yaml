extends: qwen3.5-2b
model_name_or_path: Qwen/Qwen3.5-4B
vllm_gpu_memory_utilization: 0.45
