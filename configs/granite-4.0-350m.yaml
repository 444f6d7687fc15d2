# The GPU recipe, for where Qwen cannot be had.
extends: qwen3-1.7b
model_name_or_path: ibm-granite/granite-4.0-350m
learning_rate: 3.0e-5
