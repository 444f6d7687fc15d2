# The mix that makes the skill hold on other tools and files. It leaves out the dialects that `transfer` holds out,
# and validation seeds draw their random dialects and open documents from words that training never sees.
# It starts with the values of base.yaml, so that no recipe has more than two files behind it.
seed: 0
max_steps: 300
num_generations: 8
temperature: 1.0
loss_type: dapo
beta: 0.0
scale_rewards: none
lr_scheduler_type: constant_with_warmup
save_total_limit: 4
report_to: wandb

size: {small: 2, standard: 3}
dialect:
  {default: 4, edit: 2, random: 4, random-edit: 2, random-api: 6, random-api-edit: 6,
   s3: 0.3, couchdb: 0.6, elasticsearch: 0.3, mediawiki: 0.3, text-editor: 0.3, apply-patch: 0.2, guarded-edit: 0.2}
format: {json: 8, yaml: 5, markdown: 3, toml: 2, jsonc: 2}
vocabulary: {fixed: 1, open: 2}
hints: {full: 4, none: 1}
conflict_detail: {revision: 6, none: 2, fields: 1, value: 1}
focus: 0.5

warm_start_careless: 0
warm_start_group_size: 4
warm_start_mix: &all_tasks
  {T0: 2, T1: 6, T2: 3, T3: 18,
   voided: 1, timeout: 1, undo: 1, endless: 1, premise: 1, truncated: 1, invariant: 1, claim: 1, tokenless: 1, erased: 1,
   lossy: 1, versioned: 0.5, events: 0.5, crdt: 0.5, evidence: 1, ownership: 1, turns: 0.5, messages: 1, lease: 1}
stages:
  - {T0: 1, T1: 3}
  - {T0: 1, T1: 1, T2: 3}
  - {T0: 1, T1: 1, T2: 1, T3: 4}
  - *all_tasks
