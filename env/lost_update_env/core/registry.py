"""The tasks by name. Flags, recipes and records call a task's name its `tier`."""

import operator
import re
from collections.abc import Iterable

from ..generate.episodes import Episode
from ..options import REPLAYED_BY, RULES_VERSION, Options
from .task import Scenario

TASKS: dict[str, Scenario] = {}
GROUPS: dict[str, list[str]] = {}
"""`--tiers` takes a group's name for all the tasks in it."""
OWN_SCENARIOS: set[str] = set()
"""Those that a user has registered."""
CONTESTED_TIERS = ("T1", "T2", "T3")
"""Those with a rival."""
NAME = re.compile(r"(?!t\d+$)[a-z][a-z0-9_]{0,39}")
"""What a user's scenario may be called."""


def register(task: Scenario, group: str | None = None) -> None:
    if not all(hasattr(cheat, "__name__") for cheat in task.cheats):
        raise ValueError(f"the cheats of {task.name} must be named functions")
    if task.name in GROUPS or TASKS.setdefault(task.name, task) is not task:
        raise ValueError(f"the name {task.name!r} is taken")
    if group:
        GROUPS.setdefault(group, []).append(task.name)


def register_scenario(scenario: Scenario) -> None:
    """Make `scenario.name` usable wherever a tier is."""
    if not NAME.fullmatch(scenario.name):
        raise ValueError(
            f"a scenario cannot be called {scenario.name!r}: use up to 40 lower-case letters, digits and underscores, "
            "starting with a letter and unlike a tier's name"
        )
    register(scenario)
    OWN_SCENARIOS.add(scenario.name)


def make_episode(seed: int, tier: object = None, options: Options = Options()) -> Episode:
    """With no tier, the seed picks one of T1 to T3."""
    if isinstance(seed, bool) or not hasattr(seed, "__index__"):
        raise ValueError(f"seed must be a whole number, not {seed!r}")
    if (version := options.rules_version) != RULES_VERSION:
        raise ValueError(f"version {version} of the rules can be played only up to commit {REPLAYED_BY[version]}")
    seed = operator.index(seed)
    name = CONTESTED_TIERS[seed % len(CONTESTED_TIERS)] if tier is None else parse_tier(tier)
    return TASKS[name].episode(seed, options)


def parse_tier(value: object) -> str:
    """`T1`, `t1`, `1` and `"1"` are the same tier."""
    text = str(value).strip().lower()
    for name in (text, text.upper(), f"T{text}"):
        if name in TASKS:
            return name
    raise ValueError(f"unknown tier {value!r}: choose from {', '.join(TASKS)}")


def parse_tiers(text: str) -> list[str]:
    """Tasks and groups, separated by commas."""
    return in_order(name for word in text.split(",") for name in GROUPS.get(word.strip().lower()) or [parse_tier(word)])


def in_order(names: Iterable[str]) -> list[str]:
    """Each name once: in the order of registration, and then any that this process has not registered."""
    wanted = set(names)
    known = [name for name in TASKS if name in wanted]
    return known + sorted(wanted.difference(known))


def check_variations(tiers: Iterable[str], options: Options) -> None:
    """Refuse a task that would ignore a variation, since a score that is labelled with one would mislead."""
    for tier in tiers:
        played = TASKS[tier].applicable(options)
        if ignored := [name for name, value in options.variations.items() if getattr(played, name) != value]:
            what = f"the {options.dialect} dialect" if ignored[0] == "dialect" else ignored[0]
            raise ValueError(f"{what} applies only to T0 to T3, and not to {tier}")
