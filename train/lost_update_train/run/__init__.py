"""A run's folder: its manifest, logs and best adapter, and resuming from it."""
