# `make discovery`: from an adapter that has never seen a conflict, reward alone finds "read again and redo the edit".
extends: cpu
adapter: t0-only
forks: 1
turn_cost: 0.1
most_repeats: 3
stages: [{T0: 2, T1: 1, T2: 2, T3: 3}]  # without T2, it learns to read again on its third turn, and on no later one

# Halfway through learning when to read again, a model loops and its rollouts cost several times as much. So it plays
# 32 episodes at once, and learns from them for 16 steps.
num_generations: 2
per_device_train_batch_size: 4
steps_per_generation: 16
max_steps: 80
save_steps: 16
save_total_limit: null
validate_every: 0

learning_rate: 8.0e-4
warmup_steps: 2
lr_scheduler_type: inverse_sqrt  # held at its peak, the rate makes the model forget how to edit
lr_scheduler_kwargs: {timescale: 4}
adam_beta1: 0.8
adam_beta2: 0.95
max_grad_norm: 0.03  # the first gradients are ten times the later ones, and would slow Adam for the rest of the run
