"""From a recipe and flags to a checked plan."""
