# The sweep `curriculum` on a GPU, with 200 test seeds a tier.
train:
  config: cpu
  use_cpu: false
  validate_every: 0
grid:
  curriculum:
    staged: {}
    flat:
      stages: [{T0: 1, T1: 1, T2: 1, T3: 1}]
  seed: [0, 1, 2]
eval:
  episodes: 200
  temperature: 1  # greedy, the warm start leaves too little to gain
  batch_size: 64
baselines: [warm-start]
