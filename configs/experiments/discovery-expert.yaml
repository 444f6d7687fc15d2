# A control for `discovery`: the expert's corrections in the place of forks. They are dearer, so it plays half the episodes.
extends: discovery
forks: 0
expert: 1
per_device_train_batch_size: 2
