# GRPO from a warm start that has never seen a conflict. Reward alone must find "read again and redo the edit".
extends: cpu
adapter: t0-only
num_generations: 16
per_device_train_batch_size: 64  # 4 episodes x 16 rollouts
lr_scheduler_type: constant_with_warmup
validate_every: 0
