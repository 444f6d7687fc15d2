# The default on a GPU, and what the other Qwen recipes share: LoRA and colocated vLLM, 8 episodes x 8 rollouts on each GPU.
# A run fits the micro-batch, `token_budget` and vLLM's share to its card. These have not been run on a GPU.
extends: broad
model_name_or_path: Qwen/Qwen3-1.7B
anchor: 0.02
warm_start_steps: 200
warm_start_batch_size: 16
warm_start_learning_rate: 2.0e-4
dataloader_num_workers: 2
validation_episodes: 8  # for each of 23 tasks
expert_steps: 50
forks: 2
turn_cost: 0.05
most_repeats: 10  # the right play of `turns` waits up to nine times
learning_rate: 2.0e-5
warmup_steps: 5
save_steps: 25
per_device_train_batch_size: 64
use_vllm: true
vllm_mode: colocate
vllm_enable_sleep_mode: false  # it would need the adapter merged, and all the weights sent again at every step
vllm_importance_sampling_mode: token_truncate  # the sequence-level weight shrinks to nothing on long rollouts
