"""Playing and grading an episode, what a task is, and the registry of tasks."""
