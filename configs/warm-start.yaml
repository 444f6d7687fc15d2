# Makes the adapter in results/warm-start: the SFT stage, and no GRPO.
extends: cpu
adapter: null
warm_start_steps: 160
max_steps: 0
save_steps: 20
gradient_checkpointing: false  # a third faster, at some 7 GB
