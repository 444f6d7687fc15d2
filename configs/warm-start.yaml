# Makes the adapter in results/warm-start: the SFT stage, and no GRPO.
extends: cpu
adapter: null
warm_start_steps: 240
warm_start_sums: 24
max_steps: 0
save_steps: 20
gradient_checkpointing: false  # saves a second forward pass; the run then takes some 10 GB in bfloat16, and 23 in float32
