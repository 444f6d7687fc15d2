"""How far an adapter has moved its base model on text that has nothing to do with the game."""
