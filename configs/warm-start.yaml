# Makes the adapter in results/warm-start: the SFT stage, and no GRPO.
extends: cpu
adapter: null
warm_start_steps: 160
max_steps: 0
