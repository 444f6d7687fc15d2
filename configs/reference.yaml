# Makes the adapter in results/reference: the demo's recipe with twice the batch, for longer.
extends: cpu

per_device_train_batch_size: 32  # 4 episodes x 8 rollouts
learning_rate: 1.2e-4
max_steps: 40
token_budget: 2400

promote_at: 0.8
window: 64
stage_max_steps: 8
validate_every: 20
validation_episodes: 16
