"""The tasks that a user writes in `tasks.yaml`, as edits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from ...edits import Append, Delete, Drop, Edit, Set, Together, force_all
from ...plain_data import Invalid, Place, inert, mapping_at, text_at
from ...state.content import Refusal, clean_text, parse_content
from ...state.leaves import MISSING, Document, Path, canonical, lookup
from ...text.edits import Replace, TextEdit, common_ends, differing_lines
from ...text.outline import values_of
from ..families import Field

MAX_TEXT = 64 << 10
MAX_EDITS = 20
"""A change of more fields is graded by lines."""


@dataclass(frozen=True)
class WrittenTask:
    instruction: str
    intent: tuple[Edit, ...]
    rival: Edit | None
    by_lines: bool
    """Whether it is made of `Replace`. Such a change may move or rename any field, so no field is played."""


class _Change(NamedTuple):
    values: tuple[Edit, ...]
    """As edits of fields. Empty if those cannot say all of it."""
    lines: Replace
    span: range
    """The offsets of those lines."""


def parse_task(place: Place, entry: dict[str, Any], text: str, syntax: str | None, fields: list[Field]) -> WrittenTask:
    """For a file that holds `text`. Raises `Invalid`."""
    instruction = inert(text_at((*place, "instruction"), entry.get("instruction"), 4000).strip())
    keys = ["change"] if entry.get("rival") is None else ["change", "rival"]
    own, *theirs = changes = [_change((*place, key), entry.get(key), text, syntax) for key in keys]
    edits = [edit for change in changes for edit in change.values]
    # A line at the end, which is what a rival with no field writes, would leave plain JSON with no outline.
    spare = syntax != "json" or any(
        field.kind != "boolean" and all(field.path != edit.path for edit in edits) for field in fields
    )
    if spare and all(change.values for change in changes) and not any(map(_clash, combinations(edits, 2))):
        return WrittenTask(instruction, own.values, Together((), theirs[0].values) if theirs else None, by_lines=False)
    if any(max(own.span.start, other.span.start) < min(own.span.stop, other.span.stop) for other in theirs):
        raise Invalid((*place, "rival"), "the rival must change other lines than the task does")
    return WrittenTask(instruction, (own.lines,), theirs[0].lines if theirs else None, by_lines=True)


def _clash(pair: tuple[Edit, Edit]) -> bool:
    """Whether one edit is at or inside the other's place. Two additions to one list get along."""
    first, second = (edit.path for edit in pair)
    appends = first == second and all(isinstance(edit, Append) for edit in pair)
    return first[: len(second)] == second[: len(first)] and not appends


def _change(place: Place, value: object, text: str, syntax: str | None) -> _Change:
    given = mapping_at(place, value, ("old", "new"))
    if "new" not in given:
        raise Invalid(place, f"{place[-1]} needs old and new")
    old = text_at((*place, "old"), given.get("old"), MAX_TEXT).replace("\r\n", "\n")
    new = text_at((*place, "new"), given["new"] or "", MAX_TEXT, least=0)
    start = text.find(old)
    if start < 0 or text.find(old, start + 1) >= 0:
        often = "never" if start < 0 else "more often"
        raise Invalid((*place, "old"), f"old must occur once in the file, and occurs {often}")
    if (after := clean_text(text.replace(old, new))) == text:
        raise Invalid((*place, "new"), "this changes nothing")
    if syntax is None:
        try:
            before = parse_content(text)
            edits = tuple(_differences((), before, parse_content(after)))
        except Refusal as refusal:
            raise Invalid((*place, "new"), f"the file is no JSON afterwards: {refusal.result['message']}") from None
        plain = len(edits) <= MAX_EDITS and all(_is_plain(edit, before) for edit in edits)
    else:
        edits = tuple(_differences((), values_of(text, syntax), values_of(after, syntax)))
        plain = _says_it_all(edits, text, after, syntax)
    pair = differing_lines(text, after)
    first = text.index(pair[0])
    return _Change(edits if plain else (), Replace(pair, *pair), range(first, first + len(pair[0])))


def _is_plain(edit: Edit, document: Document) -> bool:
    """Whether the grader of values can follow it.

    It would take the lost items of a replaced list or object for damage, and it cannot tell equal items apart.
    """
    if isinstance(edit, Append | Drop):
        copies = list(map(canonical, lookup(document, edit.path))).count(canonical(edit.item))
        return copies == (1 if isinstance(edit, Drop) else 0)
    held = [lookup(document, edit.path), *([edit.value] if isinstance(edit, Set) and edit.names else [])]
    return bool(edit.path) and not any(isinstance(value, list | dict) for value in held)


def _says_it_all(edits: tuple[Edit, ...], text: str, after: str, syntax: str) -> bool:
    """Whether the change is one new value or item. It is then graded as a value, whatever its quotes."""
    if len(edits) != 1 or not isinstance(edits[0], Set | Append):
        return False
    values = values_of(text, syntax)
    edit, right = TextEdit(edits[0].path, edits[0], syntax), force_all(edits, values)
    if any(lookup(each, edit.path) in (None, MISSING) for each in (values, right)):
        return False
    if isinstance(edits[0], Append) and not _is_plain(edits[0], values):
        return False
    return edit.taken_back(after, text) == text and values_of(edit.forced({"text": text})["text"], syntax) == right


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
            yield from (*(Drop(path, item) for item in gone), *(Append(path, item) for item in new))
    elif before is MISSING or canonical(before) != canonical(after):
        yield Set(path, after, () if before is MISSING else (path[-1],))
