"""What can play: scripts, functions, local models, endpoints and a person."""
