"""The Lost Update game: a model and a scripted rival write to one JSON document."""

from importlib import import_module

from . import tasks as _registered  # noqa: F401
from .baselines import BASELINES, run_script
from .baselines.by_name import SCRIPTS, scripts_for
from .baselines.cheats import CHEATS
from .calls import Call
from .core.game import Race
from .core.grading import OUTCOMES
from .core.registry import TASKS, make_episode, parse_tier, register_scenario
from .core.task import Scenario, Script
from .generate.episodes import Episode
from .generate.splits import SPLITS, split_of
from .options import RULES, Options
from .state.content import Refusal
from .tasks.tiers import TIERS
from .tools.by_task import make_env
from .tools.shared_document import SharedDocument
from .tools.tool_set import ToolSet, opening_messages, tools_of

__all__ = [
    "BASELINES",
    "CHEATS",
    "OUTCOMES",
    "RULES",
    "SCRIPTS",
    "SPLITS",
    "TASKS",
    "TIERS",
    "Call",
    "Episode",
    "Options",
    "Race",
    "Refusal",
    "Scenario",
    "Script",
    "SharedDocument",
    "ToolSet",
    "make_env",
    "make_episode",
    "opening_messages",
    "parse_tier",
    "register_scenario",
    "run_script",
    "scripts_for",
    "split_of",
    "tools_of",
]


def __getattr__(name: str) -> object:
    """These need OpenEnv, so they are imported only when they are asked for."""
    homes = {"LostUpdateEnv": f"{__name__}.client", "CallToolAction": "openenv.core", "ListToolsAction": "openenv.core"}
    if name not in homes:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(homes[name]), name)
