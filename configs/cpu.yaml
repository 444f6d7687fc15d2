# The demo: SmolLM2-135M-Instruct from the shipped warm start, on two cores.
extends: base
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
adapter: warm-start
lora_r: 16
lora_alpha: 32
size: small
use_cpu: true
token_budget: 4000
gradient_checkpointing: false  # saves a second forward pass. `token_budget` bounds the memory

per_device_train_batch_size: 16  # 2 episodes x 8 rollouts
learning_rate: 1.5e-4
warmup_steps: 2
lr_scheduler_type: linear
max_steps: 16
save_steps: 4

promote_at: 0.7
window: 16
stage_max_steps: 4
demote_drop: null  # a window of two episodes cannot tell a collapse from two hard documents
validate_every: 16
validation_episodes: 4
