# The control for generalist-5: about the same time, on the same mix, spent on more imitation and not on GRPO.
extends: generalist-4
adapter: runs/generalist-4/final
seed: 5
size: small
warm_start_steps: 70
warm_start_learning_rate: 3.0e-4
