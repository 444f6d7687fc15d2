# What every recipe shares. Any field of TRL's GRPOConfig may stand beside the recipe's own.
seed: 0
max_steps: 300
num_generations: 8
temperature: 1.0
loss_type: dapo
beta: 0.0
scale_rewards: none
lr_scheduler_type: constant_with_warmup
save_total_limit: 4
report_to: wandb
