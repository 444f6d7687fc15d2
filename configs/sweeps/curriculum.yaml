# The curriculum against a flat mix, at the demo's budget.
train:
  config: cpu
  validate_every: 0
  gradient_checkpointing: false  # saves a second forward pass
grid:
  seed: [0, 1, 2]
  curriculum:
    staged: {}
    flat:
      stages: [{T0: 1, T1: 1, T2: 1, T3: 1}]
eval:
  split: test  # these cells are reported, and none is chosen by its score
  episodes: 32
  temperature: 1  # greedy, the warm start leaves too little to gain
  batch_size: 64
baselines: [warm-start]
