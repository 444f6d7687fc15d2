# Four model sizes x five curricula, each for the recipe's 300 steps.
train:
  warm_start_steps: 0  # the recipes' imitation would show every cell all the tiers
  expert_steps: 0
grid:
  config: [qwen3-0.6b, qwen3-1.7b, qwen3-4b, qwen3-8b]
  curriculum:
    t0:
      stages: [{T0: 1}]
    to-t1:
      stages: [{T0: 1}, {T0: 1, T1: 3}]
    to-t2:
      stages: [{T0: 1}, {T0: 1, T1: 3}, {T0: 1, T1: 1, T2: 3}]
    to-t3:
      stages: [{T0: 1}, {T0: 1, T1: 3}, {T0: 1, T1: 1, T2: 3}, {T0: 1, T1: 1, T2: 1, T3: 4}]
    flat:
      stages: [{T0: 1, T1: 1, T2: 1, T3: 1}]
eval:
  split: test  # these cells are reported, and none is chosen by its score
  episodes: 200
baselines: [Qwen/Qwen3-0.6B, Qwen/Qwen3-1.7B, Qwen/Qwen3-4B, Qwen/Qwen3-8B, oracle, naive_retry]
