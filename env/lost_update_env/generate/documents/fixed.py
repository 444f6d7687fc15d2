"""Drawing a starting document."""

from dataclasses import dataclass
from typing import Any

from ...state.leaves import Document
from ..families import WORDS, Family, Field
from ..rng import Rng
from ..splits import SPLITS
from .lifelike import another, another_item

LARGE_SECTIONS = 10


@dataclass(frozen=True, slots=True)
class Scale:
    """How large the values of one size of document are."""

    integer: int
    """The largest starting integer."""
    amount: int
    """The most that an intent adds."""
    factor: int
    bump: int
    """The most that the rival adds."""
    items: int


# In `small`, every sum and product stays within two digits: 33 * 3, and 33 + 9 + 50.
SCALES = {"small": Scale(33, 9, 3, 50, 2), "standard": Scale(300, 50, 5, 400, 3), "large": Scale(300, 50, 5, 400, 3)}


@dataclass(frozen=True, slots=True)
class DocumentSpec:
    """What the intent and the rival are drawn from."""

    family: Family
    scale: Scale
    fields: list[Field]
    document: Document

    def range_for(self, number: int) -> tuple[int, int]:
        """Of a number that takes this one's place."""
        if self.family.lifelike:
            return max(min(number, 1), number // 2 if number > 0 else 2 * number), max(2 * number, number + 5)
        return 1, 3 * self.scale.integer

    def most_added_to(self, number: int, most: int) -> int:
        return min(most, max(4, abs(number))) if self.family.lifelike else most


def draw_document(rng: Rng, family: Family, size: str, split: str) -> DocumentSpec:
    scale = SCALES[size]
    if size == "large":
        fields = [
            Field((section, *field.path), field.synonym, field.kind)
            for section in rng.shuffled(WORDS)[:LARGE_SECTIONS]
            for field in _draw_fields(rng, family, 6, 4, 2, 3)
        ]
    elif size == "standard":
        fields = _draw_fields(rng, family, rng.between(5, 6), rng.between(3, 4), 2, rng.between(3, 4))
    else:
        fields = _draw_fields(rng, family, 2, 1, 1, 1)

    values = [_draw_value(rng, family, scale, field) for field in fields]
    # The sum of the integers, modulo 3, names the split. So two splits can never hold the same document.
    integers = [index for index, field in enumerate(fields) if field.kind == "integer"]
    shift = (list(SPLITS).index(split) - sum(values[index] for index in integers)) % len(SPLITS)
    values[integers[0]] += shift if values[integers[0]] + shift <= scale.integer else shift - len(SPLITS)

    document: Document = {}
    for field, value in zip(fields, values, strict=True):
        parent = document
        for key in field.path[:-1]:
            parent = parent.setdefault(key, {})
        parent[field.path[-1]] = value
    return DocumentSpec(family, scale, fields, document)


def draw_item(rng: Rng, family: Family, field: Field, taken: list[Any]) -> Any:
    """A new item for a list. Lists of strings run out of single words, and then take a numbered one."""
    if family.lifelike and taken:
        return another(rng, taken[0], taken) if field.kind == "string" else another_item(rng, taken)
    while True:
        item: Any = rng.pick(WORDS)
        if field.kind == "objects":
            item = {family.item_keys[0]: item, family.item_keys[1]: rng.between(1, 9)}
        elif len(taken) > len(WORDS) // 2:
            item += str(len(taken))
        if item not in taken:
            return item


def _draw_fields(rng: Rng, family: Family, integers: int, strings: int, booleans: int, lists: int) -> list[Field]:
    return rng.shuffled(
        rng.shuffled(family.integers)[:integers]
        + rng.shuffled(family.strings)[:strings]
        + rng.shuffled(family.booleans)[:booleans]
        + rng.shuffled(family.lists)[:lists]
    )


def _draw_value(rng: Rng, family: Family, scale: Scale, field: Field) -> Any:
    if field.kind == "integer":
        return rng.between(1, scale.integer)
    if field.kind == "string":
        return rng.pick(WORDS)
    if field.kind == "boolean":
        return rng.pick((True, False))
    drawn: list[Any] = []
    for _ in range(rng.between(1, scale.items - (field.kind == "objects"))):
        drawn.append(draw_item(rng, family, field, drawn))
    return drawn
