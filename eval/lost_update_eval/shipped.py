"""Finding the configs and adapters that come with the project."""

from importlib.util import find_spec
from pathlib import Path

from .errors import BadInput

ADAPTERS = {name: f"results/{name}" for name in ("warm-start", "reference", "generalist")}


def shipped(relative: str) -> Path:
    """A wheel carries these files inside the package. An editable install leaves them in the checkout."""
    packaged = Path(__file__).parent / "shipped"
    return (packaged if packaged.is_dir() else Path(__file__).parents[2]) / relative


def installed(package: str) -> bool:
    return find_spec(package) is not None


def install_hint(extra: str) -> str:
    """Editable, or pip would put a copy in the place of the checkout, and edits to that would do nothing."""
    return f'in the checkout, run pip install -c constraints.txt -e ".[{extra}]"'


def need_openenv() -> None:
    if not installed("openenv"):
        raise BadInput(f"OpenEnv is not installed: {install_hint('server')}, in an environment without vLLM")
