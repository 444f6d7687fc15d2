"""Drawing what a scripted rival writes."""

from collections.abc import Iterator
from itertools import cycle
from string import ascii_lowercase
from typing import Any

from ..edits import Append, Derive, Edit, Increase, Rename, Set
from ..state.leaves import lookup
from .documents import DocumentSpec, draw_item
from .rng import Rng


def edits_elsewhere(rng: Rng, spec: DocumentSpec, intent: tuple[Edit, ...]) -> Iterator[Edit]:
    """Endless writes to fields outside the intent. None is a boolean, and none restores an earlier value."""
    used = {path for edit in intent for path in edit.paths}
    fields = [field for field in spec.fields if field.kind != "boolean" and field.path not in used]
    history: dict[tuple[str, ...], list[Any]] = {}
    for field in cycle(rng.shuffled(fields)):
        earlier = history.setdefault(field.path, [lookup(spec.document, field.path)])
        value: Any
        if field.kind == "integer":
            value = rng.other_than(set(earlier), 1, 3 * spec.scale.integer)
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
            return Increase(edit.path, rng.other_than({edit.amount}, 1, spec.scale.bump))
        case Append():
            field = next(field for field in spec.fields if field.path == edit.path)
            return Append(edit.path, draw_item(rng, spec.family, field, [*current, edit.item]))
        case Derive():
            taken = {lookup(spec.document, edit.source), current // edit.factor}
            return Set(edit.source, rng.other_than(taken, 1, 3 * spec.scale.integer // edit.factor))
        case Set():
            suffix = f"{rng.pick(ascii_lowercase)}{rng.between(0, 9)}{rng.pick(ascii_lowercase)}"
            return Rename(edit.path, f"{rng.pick(edit.names)}_{suffix}")
    raise TypeError(f"no rival overlaps {edit}")
