# The control for generalist-5: about the same time, tools and formats, spent on more imitation of generalist-4's tasks.
extends: generalist-1
vocabulary: {fixed: 1, open: 1}
dialect: {default: 2, edit: 1.5, random: 15, random-edit: 3.5}
format: {json: 8, yaml: 2.5, markdown: 2, toml: 0.2, jsonc: 0.2}
warm_start_batch_size: 3
warm_start_group_size: 1
warm_start_sums: 10
warm_start_mix:
  {T0: 20, T1: 5, T2: 0.3, T3: 7,
   voided: 0.5, timeout: 0.6, undo: 0.6, endless: 0.3, premise: 0.6, truncated: 0.6, invariant: 0.5, claim: 0.6, tokenless: 0.5,
   erased: 0.5, lossy: 0.3}
adapter: runs/generalist-4/final
seed: 5
size: small
warm_start_steps: 70
warm_start_learning_rate: 3.0e-4
