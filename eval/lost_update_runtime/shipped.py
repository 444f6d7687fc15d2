"""Finding the configs and adapters that come with the project."""

from pathlib import Path

ADAPTERS = {name: f"results/{name}" for name in ("t0-only", "warm-start", "reference", "generalist")}


def shipped(relative: str) -> Path:
    """A wheel carries these files inside the package. An editable install leaves them in the checkout."""
    packaged = Path(__file__).parent / "shipped"
    return (packaged if packaged.is_dir() else Path(__file__).parents[2]) / relative
