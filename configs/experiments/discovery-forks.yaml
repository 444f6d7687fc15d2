# From a warm start that has never seen a conflict, forks must find "read again and redo the edit" by reward alone.
extends: cpu
adapter: runs/discovery-warm-start/final
num_generations: 4
forks: 2
turn_cost: 0.02
most_repeats: 3
stages: [{T0: 1, T1: 3}, {T0: 1, T1: 1, T2: 1, T3: 1}]
stage_max_steps: 8
lr_scheduler_type: constant_with_warmup
validate_every: 0
