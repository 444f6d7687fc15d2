"""The tasks that a user writes in `tasks.yaml`, as edits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..edits import Append, Delete, Drop, Edit, Set, Together, force_all
from ..plain_data import Invalid, Place, inert, mapping_at, text_at
from ..state.content import Refusal, clean_text, parse_content
from ..state.leaves import MISSING, Document, Path, canonical, lookup
from ..text.edits import Replace, TextEdit, common_ends, differing_lines
from ..text.outline import outline, values_of

MAX_TEXT = 64 << 10


@dataclass(frozen=True)
class WrittenTask:
    instruction: str
    intent: tuple[Edit, ...]
    rival: Edit | None
    reserved: frozenset[Path]
    """The fields on the lines of either change, which further rival writes leave alone."""


def parse_task(place: Place, entry: dict[str, Any], text: str, syntax: str | None) -> WrittenTask:
    """For a file that holds `text`. Raises `Invalid`."""
    instruction = inert(text_at((*place, "instruction"), entry.get("instruction"), 4000).strip())
    intent, lines = _change((*place, "change"), entry.get("change"), text, syntax)
    theirs: tuple[Edit, ...] = ()
    if entry.get("rival") is not None:
        theirs, their_lines = _change((*place, "rival"), entry["rival"], text, syntax)
        appends = all(isinstance(edit, Append) for edit in (*intent, *theirs))
        same_place = {edit.path for edit in intent} & {edit.path for edit in theirs}
        by_lines = any(isinstance(edit, Replace) for edit in (*intent, *theirs))
        if (same_place and not appends) or (
            by_lines and max(lines.start, their_lines.start) < min(lines.stop, their_lines.stop)
        ):
            raise Invalid((*place, "rival"), "the rival must change other lines than the task does")
        touched = [lines, their_lines]
    else:
        touched = [lines]
    reserved = {edit.path for edit in (*intent, *theirs)} | {
        (name,)
        for name, found in (outline(text, syntax) if syntax else {}).items()
        if any(found.span.start < each.stop and each.start <= found.span.stop for each in touched)
    }
    rival = Together((), theirs) if len(theirs) > 1 else theirs[0] if theirs else None
    return WrittenTask(instruction, intent, rival, frozenset(reserved))


def _change(place: Place, value: object, text: str, syntax: str | None) -> tuple[tuple[Edit, ...], range]:
    """The edits, and the offsets of the lines that they touch."""
    given = mapping_at(place, value, ("old", "new"))
    if "new" not in given:
        raise Invalid(place, f"{place[-1]} needs old and new")
    old = text_at((*place, "old"), given.get("old"), MAX_TEXT)
    new = text_at((*place, "new"), given["new"] or "", MAX_TEXT, least=0)
    start = text.find(old)
    if start < 0 or text.find(old, start + 1) >= 0:
        raise Invalid(
            (*place, "old"), f"old must occur once in the file, and occurs {'never' if start < 0 else 'more often'}"
        )
    after = clean_text(text.replace(old, new))
    pair = differing_lines(text, after)
    whole = Replace(pair, *pair)
    lines = range(first := f"\n{text}".index(f"\n{whole.old}"), first + len(whole.old))
    if syntax is None:
        try:
            edits = tuple(_differences((), parse_content(text), parse_content(after)))
        except Refusal as refusal:
            raise Invalid((*place, "new"), f"the file is no JSON afterwards: {refusal.result['message']}") from None
    else:
        edits = tuple(_differences((), values_of(text, syntax), values_of(after, syntax)))
        if after != text and not _says_it_all(edits, text, after, syntax):
            edits = (whole,)
    if not edits:
        raise Invalid((*place, "new"), "this changes nothing")
    return edits, lines


def _says_it_all(edits: tuple[Edit, ...], text: str, after: str, syntax: str) -> bool:
    """Whether the change is one new value or item. It is then graded as a value, whatever its quotes."""
    if len(edits) != 1 or not isinstance(edits[0], Set | Append):
        return False
    values = values_of(text, syntax)
    edit, right = TextEdit(edits[0].path, edits[0], syntax), force_all(edits, values)
    if any(lookup(each, edit.path) in (None, MISSING) for each in (values, right)):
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
