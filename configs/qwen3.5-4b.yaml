extends: qwen3.5-2b
model_name_or_path: Qwen/Qwen3.5-4B
