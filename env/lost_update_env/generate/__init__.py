"""From a seed to an episode. The keys and the order of the random draws fix every stored episode."""
