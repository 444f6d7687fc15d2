"""What a rival writes where no field is to spare, and on the line of a task. The file stays valid."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import count

from ...edits import Edit, Set
from ...text.edits import Replace, Splice
from ...text.entries import Span
from ...text.outline import outline
from ...text.syntaxes import JSON, Syntax
from ..families import WORDS
from ..rng import Rng
from .lifelike import another, has_alternatives

_FIRST_KEY = re.compile(r'"(?:[^"\\]++|\\.)*+"|\{(?=(\s*+)")')


def notes(rng: Rng, text: str = "", syntax: Syntax | None = None, task: Splice | None = None) -> Iterator[Edit]:
    """Endless: a key in JSON, a row in CSV, and a last line in any other text. They keep clear of the task's change."""
    busy, rows = (task.span, {re.split("[,\t]", task.new)[0]}) if task else (Span(0, 0), set())
    for number in count(1):
        note = f"{rng.pick(WORDS)}, review {number}"
        if syntax is None:
            yield Set(("checked_by",), note)
        elif syntax is JSON:
            yield Replace.of(_json_note(text, number, note, busy))
        else:
            if syntax.name in ("csv", "tsv"):
                line = new_row(rng, text, syntax, rows)
            else:
                line = (syntax.comment or "\n{}").format(f"Checked by {note}") + "\n"
            yield Replace.of(Splice(text, Span(len(text), len(text)), line))


def _json_note(text: str, number: int, note: str, busy: Span) -> Splice:
    """A key in the first object. An array that holds none gets an item."""
    for found in _FIRST_KEY.finditer(text):
        if found[0] == "{" and not busy.start < found.end() <= busy.stop:
            return Splice(text, Span(found.end(), found.end()), f'{found[1]}"review_{number}": "{note}",')
    start = len(text) - len(text.lstrip()) + 1
    item = f'"review_{number}": "{note}"' if text[start - 1] == "{" else f'"{note}"'
    return Splice(text, Span(start, start), item + "," * (text[start:].lstrip()[0] not in "]}"))


def new_row(rng: Rng, text: str, syntax: Syntax, taken: set[str]) -> str:
    """Like one of the file's last rows, under a new first cell, which is added to `taken`."""
    delimiter = "\t" if syntax.name == "tsv" else ","
    rows = list(filter(None, csv.reader(io.StringIO(text), delimiter=delimiter)))
    model, firsts = rng.pick(rows[1:][-10:] or rows), {row[0] for row in rows} | taken
    numbers = [int(first) for first in firsts if first.isdecimal() and len(first) < 16]
    first = str(max(numbers) + 1) if numbers and model[0].isdecimal() else another(rng, model[0], firsts)
    taken.add(first)
    cells = [another(rng, cell, [cell]) if has_alternatives("", cell) else cell for cell in model[1:]]
    csv.writer(line := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerow([first, *cells])
    return line.getvalue()


def remark(rng: Rng, text: str, syntax: Syntax, span: Span) -> Edit | None:
    """Words at the end of the line on which `span` ends: a comment, or in prose an aside. None if neither fits."""
    line = Span(span.stop, span.stop).lines(text)
    words = f"agreed with the {rng.pick(WORDS)} team"
    if syntax.prose or not syntax.comment or syntax.name == "plain":
        written = f" ({words})" if syntax.prose and re.search(r"[\w.!?)]\n", line.of(text)) else None
    else:
        written = "  " + syntax.comment.format(words) if syntax.inline else None
    if not written or not line.of(text).strip() or line.of(text).endswith("\\\n"):
        return None
    splice = Splice(text, Span(line.stop - 1, line.stop - 1), written)
    was, now = outline(text, syntax), outline(splice.at(line.stop - 1, text), syntax)
    harmless = now.values.keys() == was.values.keys() if syntax.prose else now.values == was.values
    return Replace.of(splice) if harmless else None
