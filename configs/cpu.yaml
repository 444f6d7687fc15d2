# The demo: SmolLM2-135M-Instruct from the shipped warm start, on two cores.
extends: base
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
adapter: warm-start
lora_r: 16
lora_alpha: 32
size: small
use_cpu: true
token_budget: 6000

per_device_train_batch_size: 16  # 2 episodes x 8 rollouts
learning_rate: 2.0e-4
lr_scheduler_type: linear
max_steps: 40
save_steps: 10

promote_at: 0.75
window: 32
stage_max_steps: 8
validate_every: 20
validation_episodes: 8
