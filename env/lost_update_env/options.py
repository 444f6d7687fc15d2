"""The options of an episode. Recipe keys, flags, sweep keys and record fields all derive from `Options`."""

import os
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, get_args

from .dialects import DIALECTS, InBody

RULES = ("classic", "strict")
RULES_VERSION = 2
"""Raised with each correction of the game. Earlier versions stay playable, so that stored episodes can be checked."""
SIZES = ("small", "standard", "large")


def one_of(what: str, value: object, allowed: Collection[str]) -> str:
    """The allowed name that `value` spells, in any letter case."""
    for name in allowed:
        if isinstance(value, str) and value.strip().lower() == name.lower():
            return name
    raise ValueError(f"unknown {what} {value!r}: choose from {', '.join(allowed)}")


@dataclass(frozen=True)
class Option:
    """What one field of `Options` takes, and where it can be set."""

    help: str
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    """Of a number. Both ends are included."""
    folder: bool = False
    variation: bool = True
    """Whether it holds only for the tasks that take variations. Reports name a variation only where it is set."""
    in_training: bool = True
    """Whether it is a key of a recipe."""
    derived: bool = False
    """Whether the game fills it in, so that it is a field of a record and nothing else."""
    # `OPTIONS` takes these three from the field.
    name: str = ""
    kind: Any = None
    default: Any = None

    def checked(self, value: Any) -> Any:
        """`value` in its usual form. Raises ValueError for one that this option does not take."""
        if self.choices:
            return one_of(self.name, value, self.choices)
        if self.kind is bool and not isinstance(value, bool):
            raise ValueError(f"{self.name} must be true or false, not {value!r}")
        if self.bounds:
            low, high = self.bounds
            if type(value) not in (int, self.kind) or not low <= value <= high:
                number = "a whole number" if self.kind is int else "a chance" if (low, high) == (0, 1) else "a number"
                raise ValueError(f"{self.name} must be {number} from {low} to {high}, not {value!r}")
            return self.kind(value)
        if self.folder and value is not None:
            if not isinstance(value, str | os.PathLike) or not str(value).strip():
                raise ValueError(f"{self.name} must name a folder, not {value!r}")
            return os.path.normpath(value)
        return value


@dataclass(frozen=True)
class Options:
    """Plain data, which docs/environment.md describes.

    A new option's default must play as the game did without it, since stored episodes are replayed with that.
    """

    rules: Annotated[str, Option("How strictly a play is graded.", RULES, variation=False)] = "strict"
    size: Annotated[str, Option("How large the documents are.", SIZES, variation=False)] = "standard"
    unseen: Annotated[
        bool,
        Option("Families and wordings that training never uses.", variation=False, in_training=False),
    ] = False
    budget: Annotated[int, Option("Tool calls in an episode.", bounds=(1, 1000), variation=False)] = 16
    conflict_detail: Annotated[str, Option("What a conflict tells.", ("revision", "none", "fields", "value"))] = (
        "revision"
    )
    hints: Annotated[str, Option("Whether the prompt mentions other writers.", ("full", "none"))] = "full"
    contention: Annotated[float, Option("The chance of one more rival write at each call.", bounds=(0, 1))] = 0.0
    dialect: Annotated[str, Option("How the tools name a revision and report a conflict.", (*DIALECTS,))] = "default"
    documents: Annotated[str | None, Option("Build the episodes from your own JSON files.", folder=True)] = None
    documents_digest: Annotated[
        str | None, Option("Which documents a stored episode was played on. `with_digest` fills it in.", derived=True)
    ] = None
    all_documents: Annotated[bool, Option("Play every file of `documents`, with no split.", in_training=False)] = False
    rules_version: Annotated[
        int, Option("Which corrections of the game hold.", bounds=(1, RULES_VERSION), variation=False, derived=True)
    ] = RULES_VERSION

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            if (value := getattr(self, name)) is not option.default:
                object.__setattr__(self, name, option.checked(value))
        if self.documents is not None and isinstance(DIALECTS[self.dialect], InBody):
            raise ValueError(f"the {self.dialect} dialect writes its token into the body, so it cannot take documents")
        if self.all_documents and self.documents is None:
            raise ValueError("all_documents needs documents")

    @property
    def variations(self) -> dict[str, Any]:
        """Those that are not at their default."""
        return {name: value for name, default in _UNVARIED.items() if (value := getattr(self, name)) != default}

    def without_variations(self) -> "Options":
        return replace(self, **_UNVARIED) if self.variations else self


OPTIONS: dict[str, Option] = {
    each.name: replace(get_args(each.type)[1], name=each.name, kind=get_args(each.type)[0], default=each.default)
    for each in fields(Options)
}
_UNVARIED = {name: option.default for name, option in OPTIONS.items() if option.variation}
