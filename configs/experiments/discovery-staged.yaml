# A control for `discovery`: the same 96 episodes and 48 steps, in the curriculum's four stages.
extends: discovery
stages: [{T0: 1}, {T0: 1, T1: 3}, {T0: 1, T1: 1, T2: 3}, {T0: 1, T1: 1, T2: 1, T3: 4}]
steps_per_generation: 12
stage_max_steps: 12
promote_at: null
