# A control for `discovery`: the expert's corrections in the place of forks.
extends: discovery
forks: 0
expert: 1
per_device_train_batch_size: 2
steps_per_generation: 4  # one batch never shows the states that follow a correction
max_steps: 32
save_steps: 32
