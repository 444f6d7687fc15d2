"""What a task consists of. The tiers T0 to T3 are scenarios like any other."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ..calls import Call, Result
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..options import Options
from ..state.store import Store
from .engine import Engine

Moves = Generator[Call | str, Result, Any]
"""A script's calls. A string is a note, which a warm start shows ahead of the next call."""
Script = Callable[[Episode], Moves]


@dataclass(frozen=True)
class Scenario:
    name: str
    summary: str
    draw: Callable[[EpisodeBuilder], Episode]
    game: Callable[[Episode, Store], Engine]
    oracle: Script
    """Scores 1 on every seed, through the tools alone."""
    careless: Script
    """Scores 0 wherever `episode.hazard` holds."""
    tools: type | None = None
    """A subclass of `ToolSet`. None stands for the seven tools of `SharedDocument`, as the options word them."""
    cheats: Mapping[Script, float] = field(default_factory=dict)
    """Lazy policies, each with the highest mean reward that `lost-update audit` allows it."""
    _: KW_ONLY
    stream: str | None = None
    """The key of its random draws, by default its name. Tasks that share one start a seed from the same document."""
    takes_variations: bool = False
    """Whether the options that are variations all hold for it. Otherwise it plays as if only `dialect` were set."""
    takes_rules: bool = False
    """Whether `rules` makes a difference to its game."""
    mistakes: tuple[str, ...] = ("careless",)
    """The scripts that a warm start shows in turn, beside the oracle."""
    check: str = ""
    """What its game's `check` and `may_write` demand, in words. A report shows it where an episode fails them."""
    right_play: str = ""
    """For a report. By default, the first line of the oracle's docstring."""

    def applicable(self, options: Options) -> Options:
        """The options that its episodes are played under."""
        return options if self.takes_variations else options.for_a_scenario()

    def episode(self, seed: int, options: Options) -> Episode:
        return self.draw(EpisodeBuilder(self.name, seed, self.applicable(options), self.stream))
