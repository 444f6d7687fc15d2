"""The scripted policies by name, and where each can play."""

from ..core.registry import TASKS
from ..core.task import Script
from ..tools.shared_document import SharedDocument
from . import BASELINES, careless
from .cheats import CHEATS, EDIT_CHEATS

SCRIPTS: dict[str, Script] = {**BASELINES, **{name: cheat.script for name, cheat in CHEATS.items()}}
"""Those written for T0 to T3."""


def scripts_for(tier: str, style: str = "replace") -> dict[str, Script]:
    task = TASKS[tier]
    baselines = BASELINES if issubclass(task.tools or SharedDocument, SharedDocument) else ("oracle", "noop")
    cheats = {cheat.__name__: cheat for cheat in task.cheats}
    if style == "edit" and task.takes_variations:
        cheats = {name: cheat.script for name, cheat in EDIT_CHEATS.items()}
    return cheats | {name: BASELINES[name] for name in baselines} | {"careless": careless}


def script_names() -> set[str]:
    return {name for tier in TASKS for name in scripts_for(tier)} | EDIT_CHEATS.keys()
