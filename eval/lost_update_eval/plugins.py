"""Importing a user's own code: a policy, or modules that register scenarios."""

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

from lost_update_env.errors import BadInput

SCENARIO_MODULES = "LOST_UPDATE_SCENARIOS"


def import_own(module: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # an installed command does not look there by itself
    return importlib.import_module(module)


def scenario_modules() -> list[str]:
    return os.environ.get(SCENARIO_MODULES, "").replace(",", " ").split()


def load_scenarios() -> None:
    """A variable and not a flag, so that the processes of a sweep or of `accelerate launch` inherit it."""
    for module in scenario_modules():
        try:
            import_own(module)
        except (ImportError, ValueError, TypeError) as error:
            raise BadInput(f"cannot load {module}, named in {SCENARIO_MODULES}: {error}") from error
