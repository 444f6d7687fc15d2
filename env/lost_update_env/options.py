"""The options of an episode, and the checks on what a caller passes."""

from collections.abc import Collection
from dataclasses import dataclass

RULES = ("classic", "strict")
SIZES = ("small", "standard", "large")
MAX_BUDGET = 1000


def one_of(what: str, value: object, allowed: Collection[str]) -> str:
    """The allowed name that `value` spells, in any letter case."""
    for name in allowed:
        if isinstance(value, str) and value.strip().lower() == name.lower():
            return name
    raise ValueError(f"unknown {what} {value!r}: choose from {', '.join(allowed)}")


@dataclass(frozen=True)
class Options:
    rules: str = "classic"
    size: str = "standard"
    unseen: bool = False
    budget: int = 16

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", one_of("rules", self.rules, RULES))
        object.__setattr__(self, "size", one_of("size", self.size, SIZES))
        if not isinstance(self.unseen, bool):
            raise ValueError(f"unseen must be true or false, not {self.unseen!r}")
        if type(self.budget) is not int or not 1 <= self.budget <= MAX_BUDGET:
            raise ValueError(f"budget must be a whole number from 1 to {MAX_BUDGET}, not {self.budget!r}")
