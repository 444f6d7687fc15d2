"""The tiers: what the rival plans to write. A scenario is chosen by name as a tier is."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

from ..edits import Append, Derive, Edit, Increase, Rename, Set
from ..generate.documents import DocumentSpec, draw_item
from ..generate.rng import Rng
from ..state.leaves import lookup

if TYPE_CHECKING:
    from ..core.task import Scenario


@dataclass(frozen=True, slots=True)
class Tier:
    summary: str
    schedule: Callable[[Rng, DocumentSpec, tuple[Edit, ...], Iterator[Edit]], list[Edit]]
    """Takes the intent and an endless supply of edits to other fields."""
    contested: bool = True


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


TIERS = {
    "T0": Tier("no rival", lambda rng, spec, intent, elsewhere: [], contested=False),
    "T1": Tier("one write to another field", lambda rng, spec, intent, elsewhere: [next(elsewhere)]),
    "T2": Tier(
        "two to four writes to other fields",
        lambda rng, spec, intent, elsewhere: list(islice(elsewhere, rng.between(2, 4))),
    ),
    "T3": Tier(
        "one write that overlaps the intent",
        lambda rng, spec, intent, elsewhere: [overlapping_edit(rng, spec, intent[0])],
    ),
}
DEFAULT_TIERS = ("T1", "T2", "T3")
SCENARIOS: dict[str, "Scenario"] = {}
"""Filled by `register_scenario`."""


def parse_tier(value: object) -> str:
    """`T1`, `t1`, `1` and `"1"` are the same tier."""
    text = str(value).strip().lower()
    for name in TIERS:
        if name.lower() in (text, f"t{text}"):
            return name
    if text in SCENARIOS:
        return text
    raise ValueError(f"unknown tier {value!r}: choose from {', '.join([*TIERS, *SCENARIOS])}")


def in_order(names: Iterable[str]) -> list[str]:
    """Each name once: the tiers, the scenarios, and then any that this process has not registered."""
    wanted = set(names)
    known = [name for name in (*TIERS, *SCENARIOS) if name in wanted]
    return known + sorted(wanted.difference(known))
