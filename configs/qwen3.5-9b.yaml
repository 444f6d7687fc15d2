extends: qwen3.5-2b
model_name_or_path: Qwen/Qwen3.5-9B
vllm_gpu_memory_utilization: 0.45
per_device_train_batch_size: 1
gradient_accumulation_steps: 64
