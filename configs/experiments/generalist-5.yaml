# The generalist's last stage: GRPO through the stages of broad.yaml, on small documents, with the tools and formats of
# the stage before.
extends: generalist-1
vocabulary: {fixed: 1, open: 1}
dialect: {default: 2, edit: 1.5, random: 15, random-edit: 3.5}
format: {json: 8, yaml: 2.5, markdown: 2, toml: 0.2, jsonc: 0.2}
adapter: runs/generalist-4/final
seed: 5
size: small
warm_start_steps: 0

num_generations: 4
per_device_train_batch_size: 24  # 6 episodes x 4 rollouts
learning_rate: 6.0e-5
warmup_steps: 1
lr_scheduler_type: linear
max_steps: 10
save_steps: 2

promote_at: null
stage_max_steps: 2
demote_drop: null
validate_every: 0
