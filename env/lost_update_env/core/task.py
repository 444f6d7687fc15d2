"""What a scenario consists of, and how one is added."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from ..baselines import Script
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..options import Options
from ..tasks.tiers import SCENARIOS, in_order, parse_tier
from ..tools.shared_document import SharedDocument
from ..tools.tool_set import ToolSet
from .game import Game

GROUPS: dict[str, tuple[str, ...]] = {
    "hazards": ("voided", "timeout", "undo", "endless", "premise", "truncated", "invariant", "claim"),
    "sharing": ("versioned", "events", "crdt", "evidence", "ownership", "turns", "messages", "lease"),
}
"""The shipped scenarios. `--tiers` takes a group's name for all that it holds."""
NAME = re.compile(r"(?!t\d+$)[a-z][a-z0-9_]{0,39}")


@dataclass(frozen=True)
class Scenario:
    name: str
    summary: str
    draw: Callable[[EpisodeBuilder], Episode]
    game: type[Game]
    oracle: Script
    """Scores 1 on every seed, through the tools alone."""
    careless: Script
    """Scores 0 wherever `episode.hazard` holds."""
    tools: type[ToolSet] = SharedDocument
    cheats: Mapping[Script, float] = field(default_factory=dict)
    """Lazy policies, each with the highest mean reward that `lost-update audit` allows it."""

    def episode(self, seed: int, options: Options) -> Episode:
        return self.draw(EpisodeBuilder(self.name, seed, options.without_variations()))


def register_scenario(scenario: Scenario) -> None:
    """Make `scenario.name` usable wherever a tier is."""
    if not NAME.fullmatch(scenario.name):
        raise ValueError(
            f"a scenario cannot be called {scenario.name!r}: use up to 40 lower-case letters, digits and underscores, "
            "starting with a letter and unlike a tier's name"
        )
    if not all(hasattr(cheat, "__name__") for cheat in scenario.cheats):
        raise ValueError(f"the cheats of {scenario.name} must be named functions")
    if scenario.name in (*GROUPS, "arena") or SCENARIOS.setdefault(scenario.name, scenario) is not scenario:
        raise ValueError(f"the name {scenario.name!r} is taken")


def parse_tiers(text: str) -> list[str]:
    """Tiers, scenarios and groups, separated by commas."""
    return in_order(name for word in text.split(",") for name in GROUPS.get(word.strip().lower()) or [parse_tier(word)])


def check_variations(tiers: Iterable[str], options: Options) -> None:
    """A scenario ignores the variations, so a score that is labelled with one would mislead."""
    if options.variations and (scenarios := [tier for tier in tiers if tier in SCENARIOS]):
        raise ValueError(f"{next(iter(options.variations))} applies only to T0 to T3, and not to {scenarios[0]}")
