"""A user's own agent, which has its own prompt and loop: a program, or a Python function."""
