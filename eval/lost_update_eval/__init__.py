"""Playing episodes with any policy, and the statistics and reports made from them."""
