extends: qwen3-1.7b
model_name_or_path: Qwen/Qwen3-4B
