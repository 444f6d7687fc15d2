"""GRPO: the trainer, its update and the curriculum."""
