# A warm start that has never seen a conflict: the oracle on T0 alone.
extends: cpu
adapter: null
final_dtype: bfloat16
warm_start_steps: 110
warm_start_sums: 24
warm_start_careless: 0
warm_start_mix: {T0: 1}
warm_start_learning_rate: 2.0e-3
max_steps: 0
save_steps: 20
