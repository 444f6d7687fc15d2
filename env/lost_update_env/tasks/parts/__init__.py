"""What tasks are built from, and nothing else uses."""
