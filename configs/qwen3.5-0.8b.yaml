extends: qwen3-1.7b
per_device_train_batch_size: 2
gradient_accumulation_steps: 32
warm_start_batch_size: 2
model_name_or_path: Qwen/Qwen3.5-0.8B
