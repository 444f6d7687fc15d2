# Granite 4.0 350M on two cores, from nothing: a warm start on scripts, half of them careless, and GRPO from T0 to T3.
extends: cpu
model_name_or_path: ibm-granite/granite-4.0-350m
adapter: null
token_budget: 2500
warm_start_steps: 40
warm_start_learning_rate: 2.0e-4
learning_rate: 3.0e-5
max_steps: 12
stage_max_steps: 3
validate_every: 0
