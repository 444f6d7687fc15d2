# The control for generalist-5: about the same time, tools and formats, spent on more imitation of generalist-4's tasks.
extends: generalist-4
adapter: runs/generalist-4/final
seed: 5
size: small
warm_start_steps: 70
warm_start_learning_rate: 3.0e-4
