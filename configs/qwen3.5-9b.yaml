extends: qwen3.5-2b
model_name_or_path: Qwen/Qwen3.5-9B
per_device_train_batch_size: 1
gradient_accumulation_steps: 64
