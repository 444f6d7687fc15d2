"""The Lost Update game: a model and a scripted rival write to one JSON document."""

from . import scenarios as _registered  # noqa: F401
from .baselines import BASELINES, Call, Script, run_script
from .cheats import CHEATS
from .content import Refusal
from .draft import Draft
from .episodes import Episode, make_episode
from .game import Game, Race
from .grading import OUTCOMES, Grade, Score
from .options import RULES, SIZES, Options
from .scenario import Scenario, register_scenario
from .scripts import SCRIPTS, scripts_for
from .shared_document import SharedDocument, make_env
from .splits import SPLITS, split_of
from .tiers import SCENARIOS, TIERS, parse_tier
from .tool_set import SYSTEM_PROMPT, ToolSet, opening_messages, tools_of

__all__ = [
    "BASELINES",
    "CHEATS",
    "OUTCOMES",
    "RULES",
    "SCENARIOS",
    "SCRIPTS",
    "SIZES",
    "SPLITS",
    "SYSTEM_PROMPT",
    "TIERS",
    "Call",
    "Draft",
    "Episode",
    "Game",
    "Grade",
    "Options",
    "Race",
    "Refusal",
    "Scenario",
    "Score",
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
    """`LostUpdateEnv` needs OpenEnv, so it is imported only when it is asked for."""
    if name != "LostUpdateEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .client import LostUpdateEnv

    return LostUpdateEnv
