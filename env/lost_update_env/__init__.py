"""The Lost Update game: a model and a scripted rival write to one JSON document."""

from .baselines import BASELINES, Call, Script, run_script
from .cheats import CHEATS
from .episodes import Episode, make_episode
from .grading import OUTCOMES, Grade, Score
from .options import RULES, SIZES, Options
from .shared_document import SYSTEM_PROMPT, SharedDocument, make_env, opening_messages, tools_of
from .splits import SPLITS, split_of
from .tiers import TIERS, parse_tier

SCRIPTS: dict[str, Script] = {**BASELINES, **{name: cheat.script for name, cheat in CHEATS.items()}}

__all__ = [
    "BASELINES",
    "CHEATS",
    "OUTCOMES",
    "RULES",
    "SCRIPTS",
    "SIZES",
    "SPLITS",
    "SYSTEM_PROMPT",
    "TIERS",
    "Call",
    "Episode",
    "Grade",
    "Options",
    "Score",
    "Script",
    "SharedDocument",
    "make_env",
    "make_episode",
    "opening_messages",
    "parse_tier",
    "run_script",
    "split_of",
    "tools_of",
]
