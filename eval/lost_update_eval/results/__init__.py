"""Stored episodes and runs, and the statistics on them."""
