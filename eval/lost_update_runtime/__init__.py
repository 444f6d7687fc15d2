"""Running a model in this process, for evaluation and for training."""
