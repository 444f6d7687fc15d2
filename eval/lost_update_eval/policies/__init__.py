"""What can play: scripts, functions, local models, endpoints, a user's agents and a person."""
