# A short run on three scenarios with three tool sets. A 135M model needs a warm start to call tools that are new to it.
# None of the three needs a sum, which such a model cannot work out without the notes that it writes on the tiers.
# No tier is in the mix, so the adapter may forget them. configs/scenarios.yaml keeps them in.
extends: cpu
adapter: reference
warm_start_steps: 40
warm_start_learning_rate: 6.0e-4
warm_start_careless: 0
warm_start_mix: {timeout: 1, events: 1, crdt: 1}

stages: [{timeout: 1, events: 1, crdt: 1}]
per_device_train_batch_size: 24  # 3 episodes x 8 rollouts
temperature: 0.7  # at 1, after so short a warm start, nearly every copy of a document has a slip
max_steps: 8
validate_every: 0
