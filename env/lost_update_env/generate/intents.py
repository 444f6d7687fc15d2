"""Drawing what the agent is asked to do, and putting it in words."""

import json
from collections.abc import Callable, Sequence

from ..edits import Append, Derive, Edit, Increase, Set
from ..state.leaves import lookup
from .documents import Material, draw_item
from .families import WORDS, Field
from .rng import Dice

KINDS = (Set, Increase, Append, Derive)

# For each kind of edit: the wordings that training uses, then those of `unseen=true`.
WORDINGS: dict[type[Edit], tuple[tuple[str, ...], tuple[str, ...]]] = {
    Set: (
        ("set {path} to {value}", "change {path} to {value}", "make {value} the value of {path}"),
        ("{path} should now be {value}", "replace what {path} holds with {value}"),
    ),
    Increase: (
        ("increase {path} by {amount}", "add {amount} to {path}", "raise {path} by {amount}"),
        ("{path} should go up by {amount}", "bump {path} by {amount}"),
    ),
    Append: (
        ("append {item} to {path}", "add {item} to the list {path}", "put {item} at the end of {path}"),
        ("{path} should also hold {item}", "extend {path} with {item}"),
    ),
    Derive: (
        (
            "set {path} to {factor} times the value of {source} at the time your write lands",
            "make {path} {factor} times {source}, as it is at the time your write lands",
            "multiply {source}, as it is at the time your write lands, by {factor} and store that in {path}",
        ),
        (
            "{path} should be {source} multiplied by {factor}, taken at the time your write lands",
            "take {source} at the time your write lands, and put {factor} times that into {path}",
        ),
    ),
}


def draw_intent(dice: Dice, material: Material, edits: int, kinds: Sequence[type[Edit]] = KINDS) -> tuple[Edit, ...]:
    """The first edit is the one that a T3 rival overlaps, so it never targets a boolean."""
    free = [field for field in material.fields if field.kind != "boolean"]
    intent = [DRAWS[dice.pick(kinds)](dice, material, free)]
    while len(intent) < edits:
        used = {path for edit in intent for path in edit.paths}
        intent.append(DRAWS[dice.pick(kinds)](dice, material, [f for f in material.fields if f.path not in used]))
    return tuple(intent)


def describe(dice: Dice, intent: tuple[Edit, ...], unseen: bool) -> str:
    """The edits in a random order, so that their place says nothing about the rival."""
    phrases = []
    for edit in dice.shuffled(intent):
        parts: dict[str, object] = {name: getattr(edit, name) for name in edit.__match_args__}
        words = {name: ".".join(part) if type(part) is tuple else json.dumps(part) for name, part in parts.items()}
        phrases.append(dice.pick(WORDINGS[type(edit)][unseen]).format_map(words))
    return "; also, ".join(phrases)


def _set(dice: Dice, material: Material, free: list[Field]) -> Edit:
    field = dice.pick([field for field in free if field.kind in ("integer", "string", "boolean")])
    value = current = lookup(material.document, field.path)
    while value == current:
        if field.kind == "boolean":
            value = not current
        else:
            value = dice.pick(WORDS) if field.kind == "string" else dice.between(1, 3 * material.scale.integer)
    return Set(field.path, value, (field.path[-1], field.synonym))


def _increase(dice: Dice, material: Material, free: list[Field]) -> Edit:
    field = dice.pick([field for field in free if field.kind == "integer"])
    return Increase(field.path, dice.between(1, material.scale.amount))


def _append(dice: Dice, material: Material, free: list[Field]) -> Edit:
    field = dice.pick([field for field in free if field.kind in ("strings", "objects")])
    return Append(field.path, draw_item(dice, material.family, field, lookup(material.document, field.path)))


def _derive(dice: Dice, material: Material, free: list[Field]) -> Edit:
    target, source = (field.path for field in dice.shuffled([f for f in free if f.kind == "integer"])[:2])
    current, base = lookup(material.document, target), lookup(material.document, source)
    factors = [factor for factor in range(2, material.scale.factor + 1) if factor * base != current]
    return Derive(target, source, dice.pick(factors))


DRAWS: dict[type[Edit], Callable[[Dice, Material, list[Field]], Edit]] = {
    Set: _set,
    Increase: _increase,
    Append: _append,
    Derive: _derive,
}
