# Makes the adapter in results/warm-start: the SFT stage, and no GRPO.
extends: cpu
adapter: null
warm_start_steps: 240
warm_start_sums: 24
max_steps: 0
save_steps: 20
