"""The options of an episode, and the checks on what a caller passes."""

import os
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any

from .generate.own_documents import read_library

RULES = ("classic", "strict")
SIZES = ("small", "standard", "large")
CONFLICT_DETAILS = ("revision", "none", "fields", "value")
HINTS = ("full", "none")
DIALECTS = ("default", "http", "kubernetes", "etcd", "mcp")
MAX_BUDGET = 1000
_CHOICES = {"rules": RULES, "size": SIZES, "conflict_detail": CONFLICT_DETAILS, "hints": HINTS, "dialect": DIALECTS}


def one_of(what: str, value: object, allowed: Collection[str]) -> str:
    """The allowed name that `value` spells, in any letter case."""
    for name in allowed:
        if isinstance(value, str) and value.strip().lower() == name.lower():
            return name
    raise ValueError(f"unknown {what} {value!r}: choose from {', '.join(allowed)}")


@dataclass(frozen=True, repr=False)
class Options:
    """docs/environment.md describes them. Those after `budget` are the variations, which only T0 to T3 have."""

    rules: str = "classic"
    size: str = "standard"
    unseen: bool = False
    budget: int = 16
    conflict_detail: str = "revision"
    hints: str = "full"
    contention: float = 0.0
    dialect: str = "default"
    documents: str | None = None
    documents_digest: str | None = None
    """Of the folder's documents. It is filled in, so that a stored episode says which ones it was played on."""

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            if getattr(self, name) not in allowed:
                object.__setattr__(self, name, one_of(name, getattr(self, name), allowed))
        if not isinstance(self.unseen, bool):
            raise ValueError(f"unseen must be true or false, not {self.unseen!r}")
        if type(self.budget) is not int or not 1 <= self.budget <= MAX_BUDGET:
            raise ValueError(f"budget must be a whole number from 1 to {MAX_BUDGET}, not {self.budget!r}")
        if type(self.contention) not in (int, float) or not 0 <= self.contention <= 1:
            raise ValueError(f"contention must be a chance from 0 to 1, not {self.contention!r}")
        object.__setattr__(self, "contention", float(self.contention))
        if self.documents is not None:
            if not isinstance(self.documents, str | os.PathLike) or not str(self.documents).strip():
                raise ValueError(f"documents must name a folder, not {self.documents!r}")
            if self.dialect == "kubernetes":
                raise ValueError("the kubernetes dialect writes its token into the body, so it cannot take documents")
            object.__setattr__(self, "documents", os.path.normpath(self.documents))
            object.__setattr__(self, "documents_digest", self.documents_digest or read_library(self.documents).digest)

    @property
    def variations(self) -> dict[str, Any]:
        """Those that are not at their default."""
        return {each.name: value for each in fields(self)[4:] if (value := getattr(self, each.name)) != each.default}

    def without_variations(self) -> "Options":
        return Options(self.rules, self.size, self.unseen, self.budget)

    def __repr__(self) -> str:
        # An evaluation's default folder is named by a hash of this, so an unused variation must not show.
        shown = {name: getattr(self, name) for name in ("rules", "size", "unseen", "budget")} | self.variations
        return f"Options({', '.join(f'{name}={value!r}' for name, value in shown.items())})"
