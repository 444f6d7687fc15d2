"""A user's own agent, which has its own prompt and loop: a program that speaks MCP, or a Python function."""
