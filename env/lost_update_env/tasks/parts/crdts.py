"""State-based CRDTs, and a document made of them. Every `merge` is commutative, associative and idempotent."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ...edits import Append, Drop, Edit, Increase, Set
from ...state.content import Refusal
from ...state.leaves import Document, Path, leaves, lookup, replaced

Stamp = tuple[int, str]
"""A Lamport time and a replica's name. No two operations share one."""


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


@dataclass(frozen=True)
class _Additions:
    """What was added to a counter or a set, as JSON text with its stamp. A merge is a union."""

    added: frozenset[tuple[str, Stamp]] = frozenset()

    def add(self, item: Any, stamp: Stamp) -> Self:
        return replace(self, added=self.added | {(_text(item), stamp)})

    def merge(self, other: Self) -> Self:
        return replace(self, added=self.added | other.added)


class Counter(_Additions):
    def value(self) -> int:
        return sum(int(amount) for amount, _ in self.added)


class GrowOnlySet(_Additions):
    def value(self) -> list[Any]:
        return [json.loads(item) for item in sorted({item for item, _ in self.added})]


@dataclass(frozen=True)
class ObservedRemoveSet(GrowOnlySet):
    """A remove takes out only the adds that its replica has seen, so a concurrent add survives it."""

    removed: frozenset[tuple[str, Stamp]] = frozenset()

    def merge(self, other: Self) -> Self:
        return replace(super().merge(other), removed=self.removed | other.removed)

    def value(self) -> list[Any]:
        return GrowOnlySet(self.added - self.removed).value()

    def remove(self, item: Any) -> Self:
        return replace(self, removed=self.removed | {add for add in self.added if add[0] == _text(item)})


@dataclass(frozen=True, order=True)
class Register:
    """The last writer wins."""

    stamp: Stamp
    text: str

    def merge(self, other: Self) -> Self:
        return max(self, other)

    def value(self) -> Any:
        return json.loads(self.text)


@dataclass(frozen=True)
class Replica:
    """Each leaf is a CRDT. `set` on any leaf writes a register, which from then on hides the counter or set there."""

    name: str = field(compare=False)
    clock: int
    cells: dict[Path, Any]
    registers: dict[Path, Register]

    @classmethod
    def of(cls, name: str, document: Document, removable: Path) -> Self:
        """Numbers become counters and lists grow-only sets, but for the list at `removable`."""
        cells: dict[Path, Any] = {}
        for path in leaves(document):
            value, start = lookup(document, path), (0, "")
            if isinstance(value, list):
                cells[path] = ObservedRemoveSet() if path == removable else GrowOnlySet()
                for item in value:
                    cells[path] = cells[path].add(item, start)
            else:
                cells[path] = Counter().add(value, start) if type(value) is int else Register(start, _text(value))
        return cls(name, 0, cells, {})

    def apply(self, edit: Edit) -> Self:
        if edit.path not in self.cells:
            raise Refusal(404, "not_found")
        stamp, cell = (self.clock + 1, self.name), self.cells[edit.path]
        match edit, cell:
            case Set(value=value), _:
                registers = self.registers | {edit.path: Register(stamp, _text(value))}
                return replace(self, clock=stamp[0], registers=registers)
            case (Increase(amount=item), Counter()) | (Append(item=item), GrowOnlySet()):
                cell = cell.add(item, stamp)
            case Drop(item=item), ObservedRemoveSet():
                cell = cell.remove(item)
            case _:
                raise Refusal(400, "invalid_argument", message=f"a {type(cell).__name__} has no such operation")
        return replace(self, clock=stamp[0], cells=self.cells | {edit.path: cell})

    def merge(self, other: Self) -> Self:
        cells = {path: cell.merge(other.cells[path]) for path, cell in self.cells.items()}
        registers = other.registers | {p: r.merge(other.registers.get(p, r)) for p, r in self.registers.items()}
        return replace(self, clock=max(self.clock, other.clock), cells=cells, registers=registers)

    def value(self) -> Document:
        document: Document = {}
        for path, cell in self.cells.items():
            document = replaced(document, path, self.registers.get(path, cell).value())
        return document
