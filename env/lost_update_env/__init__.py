"""The Lost Update game: a model and a scripted rival write to one JSON document."""

from . import tasks as _registered  # noqa: F401
from .baselines import BASELINES, Call, Script, run_script
from .baselines.by_name import SCRIPTS, scripts_for
from .baselines.cheats import CHEATS
from .core.game import Game, Race
from .core.grading import OUTCOMES, Grade, Score
from .core.task import Scenario, register_scenario
from .generate.builder import EpisodeBuilder
from .generate.episodes import Episode, make_episode
from .generate.splits import SPLITS, split_of
from .options import RULES, SIZES, Options
from .state.content import Refusal
from .tasks.tiers import SCENARIOS, TIERS, parse_tier
from .tools.shared_document import SharedDocument, make_env
from .tools.tool_set import SYSTEM_PROMPT, ToolSet, opening_messages, tools_of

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
    "Episode",
    "EpisodeBuilder",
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
