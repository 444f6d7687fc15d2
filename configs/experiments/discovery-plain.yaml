# A control for `discovery`: plain GRPO, for as long.
extends: cpu
adapter: t0-only
stages: [{T0: 2, T1: 1, T2: 2, T3: 3}]
num_generations: 16
per_device_train_batch_size: 64  # 4 episodes x 16 rollouts
max_steps: 52
save_steps: 20
lr_scheduler_type: constant_with_warmup
validate_every: 0
