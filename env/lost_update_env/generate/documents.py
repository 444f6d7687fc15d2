"""Drawing a starting document."""

from dataclasses import dataclass
from typing import Any

from ..state.leaves import Document
from .families import WORDS, Family, Field
from .rng import Dice
from .splits import SPLITS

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
class Material:
    """What the intent and the rival are drawn from."""

    family: Family
    scale: Scale
    fields: list[Field]
    document: Document


def draw_document(dice: Dice, family: Family, size: str, split: str) -> Material:
    scale = SCALES[size]
    if size == "large":
        fields = [
            Field((section, *field.path), field.synonym, field.kind)
            for section in dice.shuffled(WORDS)[:LARGE_SECTIONS]
            for field in _draw_fields(dice, family, 6, 4, 2, 3)
        ]
    elif size == "standard":
        fields = _draw_fields(dice, family, dice.between(5, 6), dice.between(3, 4), 2, dice.between(3, 4))
    else:
        fields = _draw_fields(dice, family, 2, 1, 1, 1)

    values = [_draw_value(dice, family, scale, field) for field in fields]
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
    return Material(family, scale, fields, document)


def draw_item(dice: Dice, family: Family, field: Field, taken: list[Any]) -> Any:
    """A new item for a list. Lists of strings run out of single words, and then take a numbered one."""
    while True:
        item: Any = dice.pick(WORDS)
        if field.kind == "objects":
            item = {family.item_keys[0]: item, family.item_keys[1]: dice.between(1, 9)}
        elif len(taken) > len(WORDS) // 2:
            item += str(len(taken))
        if item not in taken:
            return item


def _draw_fields(dice: Dice, family: Family, integers: int, strings: int, booleans: int, lists: int) -> list[Field]:
    return dice.shuffled(
        dice.shuffled(family.integers)[:integers]
        + dice.shuffled(family.strings)[:strings]
        + dice.shuffled(family.booleans)[:booleans]
        + dice.shuffled(family.lists)[:lists]
    )


def _draw_value(dice: Dice, family: Family, scale: Scale, field: Field) -> Any:
    if field.kind == "integer":
        return dice.between(1, scale.integer)
    if field.kind == "string":
        return dice.pick(WORDS)
    if field.kind == "boolean":
        return dice.pick((True, False))
    drawn: list[Any] = []
    for _ in range(dice.between(1, scale.items - (field.kind == "objects"))):
        drawn.append(draw_item(dice, family, field, drawn))
    return drawn
