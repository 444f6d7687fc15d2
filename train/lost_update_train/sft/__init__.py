"""The warm start, and the data that it learns from."""
