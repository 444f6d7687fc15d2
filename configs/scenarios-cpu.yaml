# A short run on three scenarios with three tool sets. A 135M model needs a warm start to call tools that are new to it.
extends: cpu
adapter: reference
warm_start_steps: 24
warm_start_learning_rate: 6.0e-4
warm_start_careless: 0.25
warm_start_mix: {timeout: 1, versioned: 1, events: 1}

stages: [{T0: 1, timeout: 3, versioned: 3, events: 3}]
per_device_train_batch_size: 24  # 3 episodes x 8 rollouts
max_steps: 8
validate_every: 0
