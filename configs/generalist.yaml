# The broad mix for SmolLM2-135M-Instruct, on one GPU.
extends: broad
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
lora_r: 16
lora_alpha: 32
anchor: 0.02
gradient_checkpointing: false
token_budget: 26000
draft_tokens: 48
dataloader_num_workers: 8

warm_start_steps: 2000
warm_start_batch_size: 16
warm_start_sums: 64
warm_start_learning_rate: 2.0e-3
save_steps: 500

per_device_train_batch_size: 192  # 24 episodes x 8 rollouts
learning_rate: 3.0e-5
warmup_steps: 2
max_steps: 16
stage_max_steps: 1  # the warm start has passed the first stages already
validate_every: 0
