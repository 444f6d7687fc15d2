# GRPO from a warm start that has never seen a conflict. Reward alone must find "read again and redo the edit".
extends: base
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
lora_r: 16
lora_alpha: 32
size: small
gradient_checkpointing: false
token_budget: 6000

warm_start_steps: 100
warm_start_batch_size: 8
warm_start_sums: 24
warm_start_careless: 0
warm_start_mix: {T0: 1}

per_device_train_batch_size: 128  # 16 episodes x 8 rollouts
learning_rate: 1.5e-4
warmup_steps: 2
max_steps: 60
save_steps: 5
stage_max_steps: 25
demote_drop: null
validate_every: 0
