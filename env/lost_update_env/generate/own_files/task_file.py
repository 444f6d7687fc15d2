"""Reading the tasks that a user writes in `tasks.yaml`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...plain_data import Invalid, Place, mapping_at, text_at
from ...state.content import clean_text
from ...text.edits import Splice
from ...text.entries import Span, line_start
from ...text.outline import Outline, outline, spliced
from ...text.syntaxes import JSON, PLAIN, Syntax
from .checks import Check
from .document import OwnDocument
from .secrets import Unmaskable, masked, without
from .written_tasks import WrittenTask, after

KEYS = ("file", "instruction", "change", "rival", "check")
MAX_TEXT = 64 << 10
MAX_RESULTS = 20


class Given(NamedTuple):
    place: Place
    change: Splice


def parse_task(place: Place, entry: dict[str, Any], own: OwnDocument, folder: Path) -> tuple[WrittenTask, list[Given]]:
    """The task, and its changes for `check_all_parse`. Raises `Invalid`."""
    instruction = text_at((*place, "instruction"), entry.get("instruction"), 4000).strip()
    results = entry.get("change")
    if isinstance(results, list) and not 0 < len(results) <= MAX_RESULTS:
        raise Invalid((*place, "change"), f"change may list 1 to {MAX_RESULTS} results")
    listed = enumerate(results) if isinstance(results, list) else ()
    pairs = [((*place, "change", number), each) for number, each in listed] or [((*place, "change"), results)]
    mine = [Given(at, _change(at, each, own)) for at, each in pairs]
    theirs = [
        Given(at, _change(at, entry["rival"], own)) for at in [(*place, "rival")] if entry.get("rival") is not None
    ]
    try:
        instruction = masked(without(instruction, own.secrets | _new_secrets(pairs)), PLAIN).text
    except Unmaskable as error:
        raise Invalid((*place, "instruction"), f"it cannot be shown to an agent, as {error}") from None
    task = WrittenTask(
        instruction, tuple(each.change for each in mine), own.syntax, theirs[0].change if theirs else None
    )
    if entry.get("check") is not None:
        task = replace(task, check=_check((*place, "check"), entry["check"], task, own, folder))
    if any(_share_a_line(one.change, other.change) for one in mine for other in theirs):
        check_all_parse([*mine, *theirs], own)
        if task.by_lines:
            raise Invalid((*place, "rival"), "the rival must change other lines than the task does")
    return task, [*mine, *theirs]


def _new_secrets(pairs: list[tuple[Place, Any]]) -> set[str]:
    return {secret for _, each in pairs for secret in masked(str(mapping_at((), each, ("old", "new"))["new"])).secrets}


def _change(place: Place, value: object, own: OwnDocument) -> Splice:
    """`old` and `new` are about the file as it is saved, and the result is about the masked text."""
    given = mapping_at(place, value, ("old", "new"))
    if "new" not in given:
        raise Invalid(place, "change needs old and new" if "change" in place else "rival needs old and new")
    old = text_at((*place, "old"), given.get("old"), MAX_TEXT).replace("\r\n", "\n")
    new = text_at((*place, "new"), given["new"] or "", MAX_TEXT, least=0)
    text = own.saved
    start = text.find(old)
    if start < 0 or text.find(old, start + 1) >= 0:
        often = "never" if start < 0 else "more often"
        raise Invalid((*place, "old"), f"old must occur once in the file, and occurs {often}")
    if (changed := clean_text(text.replace(old, new))) == text:
        raise Invalid((*place, "new"), "this changes nothing")
    lines = Span(start, start + len(new)).lines(changed)
    touched = Span(start, start + len(old)).lines(text).of(text)
    try:
        if masked(lines.of(changed)).secrets or any(secret in touched for secret in own.secrets):
            changed = masked(changed, own.syntax or JSON).text
        elif own.secrets:
            change = Splice.between(text, changed)
            shift = line_start(str(own.text), text.count("\n", 0, lines.start)) - lines.start
            changed = spliced(str(own.text), [(Span(change.span.start + shift, change.span.stop + shift), change.new)])
    except Unmaskable as error:
        raise Invalid((*place, "new"), f"the file cannot be played afterwards, as {error}") from None
    if changed == own.text:
        raise Invalid((*place, "new"), "this changes only a secret, and secrets are masked")
    return Splice.between(str(own.text), changed)


def _share_a_line(one: Splice, other: Splice) -> bool:
    first, second = (each.span if each.adds_lines else each.span.lines(each.original) for each in (one, other))
    return first.start < second.stop and second.start < first.stop


def _check(place: Place, value: object, task: WrittenTask, own: OwnDocument, folder: Path) -> Check:
    try:
        check = Check.parse(text_at(place, value, 2000), own.file, folder)
    except ValueError as error:
        raise Invalid(place, str(error)) from None
    if check(str(own.text)):
        raise Invalid(place, "the check passes on the file as it is, so doing nothing would score")
    if not all(check(after(change)) for change in task.changes):
        raise Invalid(place, "the check fails on the file with the task's own change")
    return check


def check_all_parse(changes: list[Given], own: OwnDocument) -> None:
    """Raises `Invalid` for a change that breaks the file. Parsing is slow, so those that keep apart go at once."""
    syntax: Syntax = own.syntax or JSON
    for batch in _apart(changes):
        together = spliced(str(own.text), [(each.change.span, each.change.new) for each in batch])
        for place, change in batch if _fault(Outline(together, syntax), together, own) else ():
            if cause := _fault(outline(after(change), syntax), after(change), own):
                raise Invalid((*place, "new"), f"the file is no {syntax.name.upper()} afterwards: {cause}")


def _fault(found: Outline, text: str, own: OwnDocument) -> str | None:
    return found.error or (None if own.syntax or text.lstrip().startswith("{") else "it must hold an object")


def _apart(changes: list[Given]) -> Iterator[list[Given]]:
    left = sorted({each.change: each for each in reversed(changes)}.values(), key=lambda each: each.change.span)
    while left:
        batch, waiting, left = left[:1], left[1:], []
        for each in waiting:
            (batch if batch[-1].change.span.stop < each.change.span.start else left).append(each)
        yield batch
