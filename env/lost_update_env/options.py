"""The options of an episode. Recipe keys, flags, sweep keys and record fields all derive from `Options`."""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, get_args

from .dialects.dialect import Dialect
from .dialects.parsing import parse_dialect
from .dialects.shipped import DIALECTS, RANDOM, REAL, SHAPED, shipped_dialect
from .plain_yaml import MAX_DEPTH
from .state.content import nested_deeper

RULES = ("classic", "strict")
RULES_VERSION = 3
"""Raised with each correction of the game. Only this version can be played."""
REPLAYED_BY = {1: "71e8ca4", 2: "407642f"}
"""For each earlier version, the last commit that can play it."""
SIZES = ("small", "standard", "large")
FORMATS = ("json", "yaml", "markdown", "toml", "jsonc")
MAX_DIALECT_CHARACTERS = 64 << 10


def one_of(what: str, value: object, allowed: Collection[str]) -> str:
    """The allowed name that `value` spells, in any letter case."""
    for name in allowed:
        if isinstance(value, str) and value.strip().lower() == name.lower():
            return name
    raise ValueError(f"unknown {what} {value!r}: choose from {', '.join(allowed)}")


def is_path(value: str) -> bool:
    """A choice has neither a dot nor a slash."""
    return any(mark in value for mark in "./\\")


@dataclass(frozen=True)
class Option:
    """What one field of `Options` takes, and where it can be set."""

    help: str
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    """Of a number. Both ends are included."""
    folder: bool = False
    file: bool = False
    """Whether the path of a file may stand in the place of a choice."""
    mixes: bool = False
    """Whether a recipe may give several values."""
    record_field: str = ""
    """Its name in a stored episode, where its own is taken."""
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
        if self.file and isinstance(value, str | os.PathLike) and is_path(os.fspath(value)):
            return os.fspath(value)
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
    size: Annotated[str, Option("How large the documents are.", SIZES, variation=False, mixes=True)] = "standard"
    unseen: Annotated[
        bool,
        Option("Families and wordings that training never uses.", variation=False, in_training=False),
    ] = False
    budget: Annotated[int, Option("Tool calls in an episode.", bounds=(1, 1000), variation=False)] = 16
    conflict_detail: Annotated[
        str, Option("What a conflict tells.", ("revision", "none", "fields", "value"), mixes=True)
    ] = "revision"
    hints: Annotated[str, Option("Whether the prompt mentions other writers.", ("full", "none"), mixes=True)] = "full"
    contention: Annotated[float, Option("The chance of one more rival write at each call.", bounds=(0, 1))] = 0.0
    dialect: Annotated[
        str, Option("How the tools look: a YAML file, or a name.", (*DIALECTS, *REAL, *RANDOM), file=True, mixes=True)
    ] = "default"
    dialect_definition: Annotated[
        str | None, Option("What a dialect's file held, as JSON. `resolved` fills it in.", derived=True)
    ] = None
    format: Annotated[
        str, Option("How generated documents are written.", FORMATS, mixes=True, record_field="document_format")
    ] = "json"
    vocabulary: Annotated[
        str,
        Option("With open, documents have random names, shapes and lifelike values.", ("fixed", "open"), mixes=True),
    ] = "fixed"
    documents: Annotated[str | None, Option("Build the episodes from your own files.", folder=True)] = None
    documents_digest: Annotated[
        str | None, Option("Which documents a stored episode was played on. `resolved` fills it in.", derived=True)
    ] = None
    all_documents: Annotated[bool, Option("Play every file of `documents`, with no split.", in_training=False)] = False
    tool_server: Annotated[
        str | None, Option("The MCP server whose tools were played with, and a digest of those.", derived=True)
    ] = None
    rules_version: Annotated[
        int, Option("Which corrections of the game hold.", bounds=(1, RULES_VERSION), variation=False, derived=True)
    ] = RULES_VERSION

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            if (value := getattr(self, name)) is not option.default:
                object.__setattr__(self, name, option.checked(value))
        if self.documents is not None and (self.format, self.vocabulary) != ("json", "fixed"):
            raise ValueError("format and vocabulary shape generated documents, so they cannot go with documents")
        if self.unseen and self.vocabulary == "open":
            raise ValueError("unseen picks among the fixed families, so it cannot go with the open vocabulary")
        if self.dialect_definition is not None and not is_path(self.dialect):
            raise ValueError(f"the {self.dialect} dialect has no file, and so no dialect_definition")
        if (fixed := self.fixed_dialect) and fixed.needs_json and (self.documents is not None or self.format != "json"):
            raise ValueError(
                f"the {self.dialect} dialect takes the body apart, so it takes only generated JSON documents"
            )
        if self.conflict_detail != "revision" and self.has_api:
            raise ValueError(f"the {self.dialect} dialect says itself what a conflict tells: drop conflict_detail")
        if self.all_documents and self.documents is None:
            raise ValueError("all_documents needs documents")

    @property
    def fixed_dialect(self) -> Dialect | None:
        """None for a random one, and for a file that `resolved` has yet to read."""
        return shipped_dialect(self.dialect) if self.dialect_definition is None else _defined(self.dialect_definition)

    @property
    def has_api(self) -> bool:
        """Whether the tools have schemas and results of their own."""
        return self.dialect in SHAPED or bool((fixed := self.fixed_dialect) and fixed.api)

    @property
    def dialect_digest(self) -> str | None:
        """Of a dialect's file, whatever its comments and layout."""
        return self.dialect_definition and sha256(self.dialect_definition.encode()).hexdigest()[:16]

    @property
    def style(self) -> str:
        return fixed.style if (fixed := self.fixed_dialect) else RANDOM.get(self.dialect, "replace")

    @property
    def variations(self) -> dict[str, Any]:
        """Those that are not at their default."""
        return {name: value for name, default in _UNVARIED.items() if (value := getattr(self, name)) != default}

    def for_a_scenario(self) -> "Options":
        """Of the variations, only a dialect that leaves the tools' workings alone holds there."""
        if not self.variations:
            return self
        fixed = self.fixed_dialect
        if self.dialect in RANDOM:
            return replace(replace(self, **_UNVARIED), dialect="random")
        holds = self.style == "replace" and not (fixed and (fixed.token_in or fixed.api))
        return replace(self, **{name: value for name, value in _UNVARIED.items() if not (holds and "dialect" in name)})


@lru_cache(maxsize=64)
def _defined(definition: str) -> Dialect:
    if (
        not isinstance(definition, str)
        or len(definition) > MAX_DIALECT_CHARACTERS
        or nested_deeper(definition, MAX_DEPTH + 1)
    ):
        raise ValueError(f"a dialect may have {MAX_DIALECT_CHARACTERS:,} characters, nested {MAX_DEPTH} deep")
    return parse_dialect(json.loads(definition))


OPTIONS: dict[str, Option] = {
    each.name: replace(get_args(each.type)[1], name=each.name, kind=get_args(each.type)[0], default=each.default)
    for each in fields(Options)
}
_UNVARIED = {name: option.default for name, option in OPTIONS.items() if option.variation}


def public_dialect(dialect: str) -> str:
    """A file's name without its folder, which still reads as a path."""
    return f"./{Path(dialect).name}" if is_path(dialect) else dialect
