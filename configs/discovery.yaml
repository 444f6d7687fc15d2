# `make discovery`: from an adapter that has never seen a conflict, reward alone finds "read again and redo the edit".
extends: cpu
adapter: t0-only
forks: 1
turn_cost: 0.1
most_repeats: 3
stages: [{T0: 2, T1: 1, T2: 2, T3: 3}]  # without T2, it learns to read again on its third turn, and on no later one

# While its learning rate is high, a 135M model loops and miscopies, so its forks cost more and win less. It therefore
# plays 96 episodes at once, and learns from them for 48 steps in which the rate falls to 0.
num_generations: 2
per_device_train_batch_size: 4
steps_per_generation: 48
max_steps: 48  # for more, raise this and steps_per_generation together: a second round does harm
save_steps: 48
validate_every: 0

learning_rate: 6.0e-4
lr_scheduler_type: cosine
adam_beta1: 0.8
adam_beta2: 0.95
max_grad_norm: 0.03  # the first gradients are ten times the later ones, and would slow Adam for many steps
