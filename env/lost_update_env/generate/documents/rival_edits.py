"""Drawing what a scripted rival writes."""

from collections.abc import Iterator
from itertools import count, cycle
from string import ascii_lowercase
from typing import Any

from ...edits import Append, Derive, Edit, Increase, Rename, Set
from ...state.leaves import Path, lookup
from ...text.edits import Replace
from ...text.formats import Format, Text
from ..families import WORDS
from ..rng import Rng
from .fixed import DocumentSpec, draw_item

_COMMENT_MARKS = {"json": "// ", "jsonc": "// ", "markdown": "\n"}


def edits_elsewhere(rng: Rng, spec: DocumentSpec, intent: tuple[Edit, ...]) -> Iterator[Edit]:
    """Endless writes to fields outside the intent. None is a boolean, and none restores an earlier value."""
    used = {path for edit in intent for path in edit.paths}
    fields = [field for field in spec.fields if field.kind != "boolean" and field.path not in used]
    if spec.family.lifelike:  # there an edit may be of a whole section, or of one item
        fields = [
            field for field in fields if not any(field.path[: len(path)] == path[: len(field.path)] for path in used)
        ]
    history: dict[Path, list[Any]] = {}
    for field in cycle(rng.shuffled(fields)):
        earlier = history.setdefault(field.path, [lookup(spec.document, field.path)])
        value: Any
        if field.kind == "integer":
            value = rng.other_than(set(earlier), *spec.range_for(earlier[0]))
        elif field.kind == "string":
            value = draw_item(rng, spec.family, field, earlier)
        else:
            value = [*earlier[-1], draw_item(rng, spec.family, field, earlier[-1])]
        earlier.append(value)
        yield Set(field.path, value)


def overlapping_edit(rng: Rng, spec: DocumentSpec, edit: Edit) -> Edit:
    """A rival write that changes what the right result of `edit` is."""
    current = lookup(spec.document, edit.path)
    match edit:
        case Increase():
            return Increase(edit.path, rng.other_than({edit.amount}, 1, spec.most_added_to(current, spec.scale.bump)))
        case Append():
            field = next(field for field in spec.fields if field.path == edit.path)
            return Append(edit.path, draw_item(rng, spec.family, field, [*current, edit.item]))
        case Derive():
            taken = {lookup(spec.document, edit.source), current // edit.factor}
            return Set(edit.source, rng.other_than(taken, 1, 3 * spec.scale.integer // edit.factor))
        case Set():
            suffix = f"{rng.pick(ascii_lowercase)}{rng.between(0, 9)}{rng.pick(ascii_lowercase)}"
            return Rename(edit.path, f"{rng.pick(edit.names or edit.path[-1:])}_{suffix}")
    raise TypeError(f"no rival overlaps {edit}")


def notes(rng: Rng, format: Format) -> Iterator[Edit]:
    """Endless writes for a document that has no field to spare: a key in a JSON object, and a last line in a text."""
    for number in count(1):
        note = f"{rng.pick(WORDS)}, review {number}"
        if isinstance(format, Text):
            yield Replace((note,), "", f"{_COMMENT_MARKS.get(format.syntax, '# ')}Checked by {note}\n")
        else:
            yield Set(("checked_by",), note)
