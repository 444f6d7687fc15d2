"""Drawn tasks that are no edit of a field: ticking a box, adding a row, moving a pin, and leaving a note."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from ...text.edits import Splice
from ...text.entries import Span
from ...text.outline import outline
from ...text.syntaxes import Syntax
from ..documents.lifelike import another, sentence
from ..documents.new_lines import new_row
from ..rng import Rng
from .written_tasks import WrittenTask, after

Draw = Callable[[Rng], WrittenTask]
MOST = 20
"""Of one kind, in one file."""
_BOX = re.compile(r"^ *[-*+] +\[( )\] +(\S.{0,150})$", re.MULTILINE)
_PIN = re.compile(r"^([A-Za-z][\w.-]*+)(?:\[.*?\])? *(?:==|>=|~=) *(\d+(?:\.\d+)*)(?= *(?:[;#]|$))", re.MULTILINE)
_PARAGRAPH = re.compile(r"(?:\A|(?<=\n\n))[A-Za-z\[.<].{2,79}$", re.MULTILINE)


def line_tasks(text: str, syntax: Syntax, has_fields: bool) -> tuple[Draw, ...]:
    """A note is asked for only where there is nothing else to do."""
    draws: list[Draw] = []
    if syntax.prose:
        boxes = (each for each in _unique(_BOX, text, 2) if text.count("```", 0, each.start()) % 2 == 0)
        draws += [partial(_tick, text, syntax, box) for box in boxes]
    if syntax.name in ("csv", "tsv") and text.count("\n") > 1:
        draws.append(partial(_add_row, text, syntax))
    if syntax.name == "requirements":
        draws += [partial(_move_pin, text, syntax, pin) for pin in _unique(_PIN, text, 1)]
    if draws or has_fields:
        return tuple(draws)
    if syntax.prose:
        return (partial(_add_paragraph, text, syntax),)
    lines = islice(_unique(_PARAGRAPH, text, 0), 5) if syntax.comment and syntax.name != "plain" else ()
    comments = (partial(_add_comment, text, syntax, line) for line in lines if not line[0].startswith("<?"))
    meaning = outline(text, syntax).values  # inside a string, it would be no comment
    return tuple(each for each in comments if outline(after(each(Rng("")).changes[0]), syntax).values == meaning)


def _unique(pattern: re.Pattern[str], text: str, group: int) -> Iterator[re.Match[str]]:
    """The first matches that an instruction can tell apart by that group."""
    found = list(pattern.finditer(text))
    names = [each[group] for each in found]
    return islice((each for each in found if names.count(each[group]) == 1), MOST)


def _task(text: str, syntax: Syntax, instruction: str, span: tuple[int, int], new: str) -> WrittenTask:
    return WrittenTask(instruction, (Splice(text, Span(*span), new),), syntax)


def _tick(text: str, syntax: Syntax, box: re.Match[str], rng: Rng) -> WrittenTask:
    wording = rng.pick(('Tick off "{}".', 'Mark "{}" as done.'))
    return _task(text, syntax, wording.format(box[2].strip()), box.span(1), "x")


def _move_pin(text: str, syntax: Syntax, pin: re.Match[str], rng: Rng) -> WrittenTask:
    version = another(rng, pin[2], [pin[2]])
    return _task(text, syntax, f"Change the version of {pin[1]} from {pin[2]} to {version}.", pin.span(2), version)


def _add_row(text: str, syntax: Syntax, rng: Rng) -> WrittenTask:
    row = new_row(rng, text, syntax, set())
    return _task(text, syntax, f"Add this row at the end:\n{row.rstrip(chr(10))}", (len(text),) * 2, row)


def _add_paragraph(text: str, syntax: Syntax, rng: Rng) -> WrittenTask:
    note = f"{sentence(rng)}."
    return _task(text, syntax, f'Add "{note}" at the end, as a paragraph of its own.', (len(text),) * 2, f"\n{note}\n")


def _add_comment(text: str, syntax: Syntax, line: re.Match[str], rng: Rng) -> WrittenTask:
    comment = syntax.comment.format(f"TODO: {sentence(rng)}")
    instruction = f"Put the comment `{comment}` directly above the line `{line[0]}`."
    return _task(text, syntax, instruction, (line.start(),) * 2, f"{comment}\n")
