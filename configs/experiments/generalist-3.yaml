# The generalist's third stage: picking a tool from its description, YAML and Markdown, text edits, and the longer
# hazards. Each step has two dialects.
extends: generalist-1
vocabulary: {fixed: 1, open: 1}
adapter: runs/generalist-2/final
seed: 3
size: {small: 5, standard: 2}
dialect: {default: 3, edit: 3, random: 10, random-edit: 4}
format: {json: 5, yaml: 5, markdown: 4, toml: 0.5, jsonc: 0.5}
warm_start_steps: 125
warm_start_batch_size: 4
warm_start_group_size: 2
warm_start_sums: 16
warm_start_learning_rate: 6.0e-4
warm_start_mix:
  {T0: 10, T1: 3, T2: 0.5, T3: 9,
   voided: 0.7, timeout: 1.3, undo: 1.2, endless: 1.5, premise: 1, truncated: 1.8, invariant: 0.6, claim: 1, tokenless: 1.5,
   erased: 1.8, lossy: 0.4}
