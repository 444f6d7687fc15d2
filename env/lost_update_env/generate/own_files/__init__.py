"""A user's own files and tasks."""
