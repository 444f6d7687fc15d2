# The generalist's first stage of imitation, on small documents: other tools, the formats and the hazards.
# Each stage is sized for two cores.
extends: broad
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
adapter: reference
final_dtype: bfloat16
lora_r: 16
lora_alpha: 32
token_budget: 4500
gradient_checkpointing: false
max_steps: 0
save_steps: 20

seed: 1
size: small
dialect: {default: 4, edit: 1, random: 10, random-edit: 5}
warm_start_steps: 220
warm_start_batch_size: 3
warm_start_group_size: 3
warm_start_sums: 24
warm_start_learning_rate: 1.0e-3
warm_start_mix:
  {T0: 1, T1: 5, T2: 1, T3: 14,
   voided: 2, timeout: 2, undo: 2, endless: 1, premise: 2, truncated: 1, invariant: 2, claim: 2, tokenless: 2, erased: 2,
   lossy: 2}
