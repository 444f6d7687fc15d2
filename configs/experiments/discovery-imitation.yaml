# A control for `discovery` with the expert in the place of forks: plain imitation of the oracle.
extends: cpu
adapter: t0-only
warm_start_steps: 26
warm_start_careless: 0
warm_start_mix: {T0: 2, T1: 1, T2: 2, T3: 3}
warm_start_learning_rate: 6.0e-4
max_steps: 0
save_steps: 26
