"""The tool sets: what a model sees of the game."""
