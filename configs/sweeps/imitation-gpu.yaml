# Imitation as the rival to GRPO: the shipped warm start's recipe, on oracle transcripts only.
train:
  config: warm-start
  use_cpu: false
  warm_start_careless: 0
grid:
  seed: [0, 1, 2]
eval:
  episodes: 200
  temperature: 1
  batch_size: 64
baselines: [reference]
