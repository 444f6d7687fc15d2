model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
adapter: warm-start
dtype: float32
lora_r: 16
lora_alpha: 32
thinking: false
max_turn_tokens: 219
rules: strict
size: small
budget: 16
conflict_detail: revision
hints: full
contention: 0.0
dialect: default
documents: null
rival: null
rival_attempts: 3
warm_start_steps: 0
warm_start_batch_size: 4
warm_start_sums: 0
warm_start_learning_rate: 0.0015
warm_start_careless: 0.5
warm_start_mix: {T0: 2, T1: 1, T2: 2, T3: 5}
stages:
- {T0: 1}
- {T0: 1, T1: 3}
- {T0: 1, T1: 1, T2: 3}
- {T0: 1, T1: 1, T2: 1, T3: 4}
promote_at: 0.8
demote_drop: null
window: 64
stage_max_steps: 8
validate_every: 20
validation_episodes: 16
stop_at_submit: true
prefix_cache: true
draft_tokens: 16
merge_adapter: true
pack_update: true
sparse_logits: true
skip_tied: true
token_budget: 4000
cpu_threads: null
beta: 0.0
bf16: false
gradient_checkpointing: false
gradient_checkpointing_kwargs: {use_reentrant: true}
learning_rate: 0.00012
loss_type: dapo
lr_scheduler_type: linear
max_completion_length: 2130
max_steps: 40
num_generations: 8
per_device_train_batch_size: 32
report_to: wandb
save_steps: 4.0
save_total_limit: 4
scale_rewards: none
seed: 0
temperature: 1.0
use_cpu: true
warmup_steps: 2.0
