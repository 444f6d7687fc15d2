"""Which seeds are for training, validation and test."""

SPLITS = {
    "train": range(1_000_000_000),
    "validation": range(1_000_000_000, 1_100_000_000),
    "test": range(2_000_000_000, 2_100_000_000),
}


def split_of(seed: int) -> str:
    """A seed outside all three ranges gets training content."""
    return next((name for name, seeds in SPLITS.items() if seed in seeds), "train")


VARIANTS = 999_983
"""Seeds that are equal modulo this prime draw the same dialect, and the same options from a mix."""
