# What the generalist's stages of imitation share. Each is sized for two cores.
extends: broad
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
final_dtype: bfloat16
lora_r: 16
lora_alpha: 32
token_budget: 4500
gradient_checkpointing: false
warm_start_batch_size: 3
warm_start_group_size: 3
warm_start_sums: 24
warm_start_learning_rate: 1.0e-3
max_steps: 0
save_steps: 20
