# The second stage of `t0-only`: more of the oracle on T0 alone, at half the rate of discovery-warm-start-1.
extends: cpu
adapter: runs/discovery-warm-start-1/final
seed: 1
final_dtype: bfloat16
warm_start_steps: 160
warm_start_sums: 24
warm_start_careless: 0
warm_start_mix: {T0: 1}
warm_start_learning_rate: 1.0e-3
max_steps: 0
save_steps: 20
