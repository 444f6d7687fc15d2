# Granite 4.0 350M on two cores: a warm start, the expert's corrections, and then GRPO with forks.
extends: broad
model_name_or_path: ibm-granite/granite-4.0-350m
lora_r: 8
lora_alpha: 48
final_dtype: bfloat16
token_budget: 3000
gradient_checkpointing: false
anchor: 0.02
save_steps: 20

size: {small: 3, standard: 1}
format: {json: 9, yaml: 5, markdown: 4, toml: 1, jsonc: 1}
vocabulary: {fixed: 2, open: 3}

warm_start_steps: 600
warm_start_group_size: 2
warm_start_sums: 20
warm_start_learning_rate: 2.0e-4
warm_start_mix: &tasks
  {T0: 14, T1: 8, T2: 1.5, T3: 20,
   voided: 1, timeout: 1, undo: 1.3, endless: 0.8, premise: 1, truncated: 1.3, invariant: 1, claim: 1, tokenless: 0.8,
   erased: 1.3, lossy: 0.7, versioned: 0.6, events: 0.6, crdt: 0.6, evidence: 0.6, ownership: 0.6, turns: 0.6, messages: 0.6,
   lease: 0.6}

stages: [*tasks]
expert_steps: 60
forks: 1
turn_cost: 0.05
most_repeats: 10
max_steps: 100
num_generations: 4
per_device_train_batch_size: 24
learning_rate: 3.0e-5
lr_scheduler_type: linear
warmup_steps: 2
validate_every: 0
