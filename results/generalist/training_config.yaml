model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
adapter: final
dtype: float32
final_dtype: bfloat16
lora_r: 16
lora_alpha: 32
thinking: false
max_turn_tokens: 613
rules: strict
size: small
budget: 16
conflict_detail: {fields: 1.0, none: 2.0, revision: 6.0, value: 1.0}
hints: {full: 4.0, none: 1.0}
contention: 0.0
dialect: {default: 2.0, edit: 1.5, random: 15.0, random-edit: 3.5}
format: {json: 8.0, jsonc: 0.2, markdown: 2.0, toml: 0.2, yaml: 2.5}
vocabulary: {fixed: 1.0, open: 1.0}
documents: null
documents_digest: null
rival: null
rival_attempts: 3
warm_start_steps: 0
warm_start_batch_size: 3
warm_start_group_size: 1
warm_start_sums: 10
warm_start_learning_rate: 0.0007
warm_start_careless: 0.0
warm_start_mix: {T0: 20.0, T1: 5.0, T2: 0.3, T3: 7.0, claim: 0.6, endless: 0.3, erased: 0.5,
  invariant: 0.5, lossy: 0.3, premise: 0.6, timeout: 0.6, tokenless: 0.5, truncated: 0.6,
  undo: 0.6, voided: 0.5}
warm_start_episodes: null
stages:
- {T0: 1.0, T1: 3.0}
- {T0: 1.0, T1: 1.0, T2: 3.0}
- {T0: 1.0, T1: 1.0, T2: 1.0, T3: 4.0}
- {T0: 2.0, T1: 6.0, T2: 3.0, T3: 18.0, claim: 1.0, crdt: 0.5, endless: 1.0, erased: 1.0,
  events: 0.5, evidence: 1.0, invariant: 1.0, lease: 1.0, lossy: 1.0, messages: 1.0,
  ownership: 1.0, premise: 1.0, timeout: 1.0, tokenless: 1.0, truncated: 1.0, turns: 0.5,
  undo: 1.0, versioned: 0.5, voided: 1.0}
promote_at: null
demote_drop: null
window: 128
stage_max_steps: 2
focus: 0.5
anchor: 0
validate_every: 0
validation_episodes: 50
log_documents: false
stop_at_submit: true
prefix_cache: true
draft_tokens: 16
merge_adapter: true
pack_update: true
sparse_logits: true
skip_tied: true
token_budget: 4500
cpu_threads: null
beta: 0.0
bf16: false
gradient_checkpointing: false
learning_rate: 6.0e-05
loss_type: dapo
lr_scheduler_type: linear
max_completion_length: 4355
max_steps: 10
num_generations: 4
per_device_train_batch_size: 24
report_to: none
save_steps: 2.0
save_total_limit: 4
scale_rewards: none
seed: 5
temperature: 1.0
use_cpu: true
warmup_steps: 1.0
