"""A task that is given as words and a change of the file's text, and its form as edits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

from ...edits import Append, Delete, Drop, Edit, Insert, Set, Together, force_all
from ...state.content import compact, parse_content
from ...state.leaves import MISSING, Document, Path, canonical, dotted, lookup
from ...text.comparing import compare
from ...text.edits import Replace, Splice, TextEdit, common_ends
from ...text.outline import outline
from ...text.syntaxes import Syntax
from ..documents.placing import names_a_place
from .checks import Check

MAX_EDITS = 20
"""A change of more fields is graded by lines."""


@dataclass(frozen=True)
class WrittenTask:
    """Its edits are worked out when it is first played, since that takes the parser."""

    instruction: str
    changes: tuple[Splice, ...]
    """Any one is right."""
    syntax: Syntax | None
    """None for a JSON object."""
    their_change: Splice | None = None
    check: Check | None = None

    @property
    def identity(self) -> str:
        changes = [each and (tuple(each.span), each.new) for each in (*self.changes, self.their_change)]
        return repr((self.instruction, changes, self.check))

    @cached_property
    def _as_values(self) -> list[tuple[Edit, ...]]:
        """Its own edits of fields, and then the rival's. Empty if those cannot say all of it."""
        if self.check or len(self.changes) > 1:
            return []
        found = [_edits_for(each, self.syntax) for each in (self.changes[0], self.their_change) if each]
        edits = [edit for some in found for edit in some]
        return found if all(found) and not any(map(_clash, combinations(edits, 2))) else []

    @property
    def by_lines(self) -> bool:
        return not self._as_values

    @property
    def intent(self) -> tuple[Edit, ...]:
        return (Replace.of(*self.changes),) if self.by_lines else self._as_values[0]

    @property
    def rival(self) -> Edit | None:
        if self.their_change is None:
            return None
        return Replace.of(self.their_change) if self.by_lines else Together((), self._as_values[1])

    @cached_property
    def placed(self) -> bool:
        """Whether its words say where what it adds must go."""
        names = [] if self.by_lines else [part for edit in self.intent for part in dotted(edit.path).split(".")]
        added = [edit.item for edit in self.intent if isinstance(edit, Append) and isinstance(edit.item, str)]
        new = (each.new.strip(" \n-*,\"'") for each in self.changes)
        return names_a_place(self.instruction, self.changes[0].original, *names, *added, *new)


def after(change: Splice) -> str:
    return change.at(change.span.start, change.original)


def _clash(pair: tuple[Edit, Edit]) -> bool:
    """Whether one edit is at or inside the other's place. Two additions to one list get along."""
    first, second = (edit.path for edit in pair)
    appends = first == second and all(isinstance(edit, Append) for edit in pair)
    return first[: len(second)] == second[: len(first)] and not appends


def _edits_for(change: Splice, syntax: Syntax | None) -> tuple[Edit, ...]:
    """In a text, only one new value or item counts as an edit of fields."""
    text, changed = change.original, after(change)
    if syntax is None:
        before, wanted = parse_content(text), parse_content(changed)
        edits = tuple(_differences((), before, wanted))
        plain = len(edits) <= MAX_EDITS and all(_is_plain(edit, before) for edit in edits)
        return edits if plain and _in_order(force_all(edits, before)) == _in_order(wanted) else ()
    was, now = outline(text, syntax), outline(changed, syntax)
    edits = tuple(_differences((), was.values, now.values))
    if len(edits) != 1 or not isinstance(edit := edits[0], Set | Append) or edit.path[0] not in was.entries:
        return ()
    if not _is_plain(edit, was.values) or isinstance(now.values[edit.path[0]], tuple):
        return ()
    own = TextEdit(edit.path, edit, syntax)
    made = own.forced({"text": text})["text"]
    same = outline(made, syntax).values == now.values and syntax.comments(made) == syntax.comments(changed)
    return edits if same and compare(text, changed, (own,), syntax).damaged is None else ()


def _in_order(value: Any) -> Any:
    """With the order of lists, and without that of keys."""
    if isinstance(value, dict):
        return {key: _in_order(item) for key, item in value.items()}
    return list(map(_in_order, value)) if isinstance(value, list) else compact(value)


def _is_plain(edit: Edit, document: Document) -> bool:
    """Whether the grader of values can follow it.

    It would take the lost items of a replaced list or object for damage, and it cannot tell equal items apart.
    """
    if isinstance(edit, Append | Drop):
        copies = list(map(canonical, lookup(document, edit.path))).count(canonical(edit.item))
        return copies == (1 if isinstance(edit, Drop) else 0)
    held = [lookup(document, edit.path), *([edit.value] if isinstance(edit, Set) and edit.names else [])]
    return bool(edit.path) and not any(isinstance(value, list | dict) for value in held)


def _differences(path: Path, before: Any, after: Any) -> Iterator[Edit]:
    if isinstance(after, dict) and after and (isinstance(before, dict) or before is MISSING):
        old: Document = {} if before is MISSING else before
        yield from (Delete((*path, key)) for key in old if key not in after)
        for key, value in after.items():
            yield from _differences((*path, key), old.get(key, MISSING), value)
    elif isinstance(before, list) and isinstance(after, list) and before != after:
        start, end = common_ends(before, after)
        gone, new = before[start : len(before) - end], after[start : len(after) - end]
        if len(gone) == len(new) and all(isinstance(item, dict) for item in (*gone, *new)):
            for number, (was, now) in enumerate(zip(gone, new, strict=True), start):
                yield from _differences((*path, number), was, now)
        else:
            yield from (Drop(path, item) for item in gone)
            yield from (Insert(path, item, after[-end]) if end else Append(path, item) for item in new)
    elif before is MISSING or canonical(before) != canonical(after):
        yield Set(path, after, () if before is MISSING else (path[-1],))
