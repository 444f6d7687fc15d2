"""Random dialects."""
