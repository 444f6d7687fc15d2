extends: qwen3-1.7b
warm_start_batch_size: 2
model_name_or_path: Qwen/Qwen3.5-9B
per_device_train_batch_size: 1
gradient_accumulation_steps: 64
