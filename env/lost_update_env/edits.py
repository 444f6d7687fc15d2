"""The edit vocabulary. Intents and rival writes are both made of these."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .state.leaves import MISSING, Document, Leaves, Path, canonical, dotted, items, lookup, obstacle, removed, replaced

RENAME_SUFFIX = re.compile(r"_[a-z]\d[a-z]$")
_PRINTABLE = 10**4000  # Python refuses to write an integer of over 4,300 digits


def as_number(value: Any) -> Any:
    """A careless script may edit a field that is not there, which counts as 0."""
    return value if type(value) in (int, float) and abs(value) < _PRINTABLE else 0


def _unless_holding(document: Document, path: Path, kinds: tuple[type, ...], what: str) -> str | None:
    value = lookup(document, path)
    return obstacle(document, path) or (
        None if value is MISSING or type(value) in kinds else f"{dotted(path)} is no {what}"
    )


def _unless_key(document: Document, path: Path) -> str | None:
    return obstacle(document, path) or (f"{dotted(path)} is an item, and no key" if type(path[-1]) is int else None)


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to the leaf at `path`. It leaves the document that it is given as it was."""

    path: Path

    def apply(self, document: Document) -> Document:
        """The edited document. Raises ValueError if the edit does not fit its shape. Missing keys are made."""
        if cause := self.misfit(document):
            raise ValueError(f"cannot apply {self}: {cause}")
        return self.forced(document)

    def forced(self, document: Document) -> Document:
        """As `apply`, for a document that an agent may have mangled: what is in the way is replaced."""
        raise NotImplementedError

    def misfit(self, document: Document) -> str | None:
        return obstacle(document, self.path)

    def target(self, document: Document) -> Path:
        """Where the edit lands in this document."""
        return self.path

    @property
    def paths(self) -> tuple[Path, ...]:
        """The leaves that it reads or writes."""
        return (self.path,)

    @property
    def parts(self) -> tuple["Edit", ...]:
        """The edits of one leaf each that it is made of."""
        return (self,)

    def survives(self, now: Leaves) -> bool:
        """Whether this rival edit is still there."""
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Set(Edit):
    value: Any
    names: tuple[str, ...] = ()
    """What the key may be called, ahead of its suffix, once it is renamed."""

    def forced(self, document: Document) -> Document:
        return replaced(document, self.target(document), self.value)

    def target(self, document: Document) -> Path:
        parent = lookup(document, self.path[:-1])
        if isinstance(parent, dict) and self.path[-1] not in parent:
            for key in parent:
                if RENAME_SUFFIX.sub("", key) in self.names and key not in self.names:
                    return (*self.path[:-1], key)
        return self.path

    def survives(self, now: Leaves) -> bool:
        return now.get(self.path, MISSING) == canonical(self.value)


@dataclass(frozen=True, slots=True)
class Replaceable(Set):
    """A rival's value for the very key that the task sets. The task asks for it to go, so that is no lost update."""

    def survives(self, now: Leaves) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Increase(Edit):
    amount: int

    def forced(self, document: Document) -> Document:
        return replaced(document, self.path, as_number(lookup(document, self.path)) + self.amount)

    def misfit(self, document: Document) -> str | None:
        return _unless_holding(document, self.path, (int, float), "number")

    def survives(self, now: Leaves) -> bool:
        """A number does not say whose increases it holds: `core.clobbers` judges its value."""
        return self.path in now


@dataclass(frozen=True, slots=True)
class Append(Edit):
    item: Any

    def forced(self, document: Document) -> Document:
        current = lookup(document, self.path)
        return replaced(document, self.path, [*(current if isinstance(current, list) else ()), self.item])

    def misfit(self, document: Document) -> str | None:
        return _unless_holding(document, self.path, (list,), "list")

    def survives(self, now: Leaves) -> bool:
        return canonical(self.item) in items(now.get(self.path))


@dataclass(frozen=True, slots=True)
class Insert(Append):
    ahead_of: Any
    """An item of the list. Without that, the new one goes at the end."""

    def forced(self, document: Document) -> Document:
        current = held if isinstance(held := lookup(document, self.path), list) else []
        place = current.index(self.ahead_of) if self.ahead_of in current else len(current)
        return replaced(document, self.path, [*current[:place], self.item, *current[place:]])


@dataclass(frozen=True, slots=True)
class Derive(Edit):
    source: Path
    factor: int

    def forced(self, document: Document) -> Document:
        return replaced(document, self.path, self.factor * as_number(lookup(document, self.source)))

    def misfit(self, document: Document) -> str | None:
        return obstacle(document, self.path) or _unless_holding(document, self.source, (int, float), "number")

    @property
    def paths(self) -> tuple[Path, ...]:
        return (self.path, self.source)


@dataclass(frozen=True, slots=True)
class Rename(Edit):
    name: str

    def forced(self, document: Document) -> Document:
        parent = lookup(document, self.path[:-1])
        if not isinstance(parent, dict):
            return document
        renamed = {self.name if key == self.path[-1] else key: value for key, value in parent.items()}
        return replaced(document, self.path[:-1], renamed) if len(self.path) > 1 else renamed

    def misfit(self, document: Document) -> str | None:
        return _unless_key(document, self.path)

    @property
    def paths(self) -> tuple[Path, ...]:
        return (self.path, (*self.path[:-1], self.name))

    def survives(self, now: Leaves) -> bool:
        old, new = self.paths
        present = {path[: len(old)] for path in now}
        return new in present and old not in present


@dataclass(frozen=True, slots=True)
class Drop(Edit):
    """Takes one item out of a list."""

    item: Any

    def forced(self, document: Document) -> Document:
        current = lookup(document, self.path)
        for index, item in enumerate(current if isinstance(current, list) else ()):
            if canonical(item) == canonical(self.item):
                return replaced(document, self.path, current[:index] + current[index + 1 :])
        return document

    def misfit(self, document: Document) -> str | None:
        return _unless_holding(document, self.path, (list,), "list")

    def survives(self, now: Leaves) -> bool:
        return canonical(self.item) not in items(now.get(self.path))


@dataclass(frozen=True, slots=True)
class Delete(Edit):
    """Takes out a key, with all that is under it."""

    def forced(self, document: Document) -> Document:
        return removed(document, self.path)

    def misfit(self, document: Document) -> str | None:
        return _unless_key(document, self.path)

    def survives(self, now: Leaves) -> bool:
        return all(path[: len(self.path)] != self.path for path in now)


@dataclass(frozen=True, slots=True)
class Recompute(Edit):
    """Sets a leaf that follows from the rest. The next writer is meant to replace it, so that is no lost update."""

    compute: Callable[[Document], Any]

    def forced(self, document: Document) -> Document:
        return replaced(document, self.path, self.compute(document))

    def survives(self, now: Leaves) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Together(Edit):
    """Several edits in one commit. `path` is what they all lie under."""

    edits: tuple[Edit, ...]

    def forced(self, document: Document) -> Document:
        return force_all(self.edits, document)

    def apply(self, document: Document) -> Document:
        return apply_all(self.edits, document)

    @property
    def parts(self) -> tuple[Edit, ...]:
        return tuple(part for edit in self.edits for part in edit.parts)


def apply_all(edits: tuple[Edit, ...], document: Document) -> Document:
    for edit in edits:
        document = edit.apply(document)
    return document


def force_all(edits: tuple[Edit, ...], document: Document) -> Document:
    for edit in edits:
        document = edit.forced(document)
    return document
