"""Drawing what a scripted rival writes."""

from collections.abc import Iterator
from itertools import cycle
from string import ascii_lowercase
from typing import Any

from ...edits import Append, Derive, Edit, Increase, Rename, Replaceable, Set
from ...state.leaves import Path, lookup
from ..rng import Rng
from .fixed import DocumentSpec, draw_item
from .lifelike import another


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


def on_the_same_field(rng: Rng, spec: DocumentSpec, edit: Edit) -> Edit | None:
    """As `overlapping_edit`, for a real file, in which nobody renames a key at will. A colleague sets it too."""
    if not any(field.path == edit.path for field in spec.fields):
        return None
    current = lookup(spec.document, edit.path)
    if not isinstance(edit, Set):
        return overlapping_edit(rng, spec, edit) if isinstance(edit, Append | Increase) else None
    if type(current) is int:
        return Replaceable(edit.path, rng.other_than({current, edit.value}, *spec.range_for(current)))
    return Replaceable(edit.path, another(rng, current, [current, edit.value])) if type(current) is str else None
