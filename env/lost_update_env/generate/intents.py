"""Drawing what the agent is asked to do, and putting it in words."""

import json
from collections.abc import Callable, Sequence

from ..edits import Append, Derive, Edit, Increase, Set
from ..state.leaves import lookup
from .documents import DocumentSpec, draw_item
from .families import WORDS, Field
from .rng import Rng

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


def draw_intent(rng: Rng, spec: DocumentSpec, edits: int, kinds: Sequence[type[Edit]] = KINDS) -> tuple[Edit, ...]:
    """The first edit is the one that a T3 rival overlaps, so it never targets a boolean."""
    free = [field for field in spec.fields if field.kind != "boolean"]
    intent = [DRAWS[rng.pick(kinds)](rng, spec, free)]
    while len(intent) < edits:
        used = {path for edit in intent for path in edit.paths}
        intent.append(DRAWS[rng.pick(kinds)](rng, spec, [f for f in spec.fields if f.path not in used]))
    return tuple(intent)


def describe(rng: Rng, intent: tuple[Edit, ...], unseen: bool) -> str:
    """The edits in a random order, so that their place says nothing about the rival."""
    phrases = []
    for edit in rng.shuffled(intent):
        words: dict[str, str] = {name: _in_words(getattr(edit, name)) for name in edit.__match_args__}
        phrases.append(rng.pick(WORDINGS[type(edit)][unseen]).format_map(words))
    return "; also, ".join(phrases)


def _in_words(part: object) -> str:
    """A path with dots, and a value as JSON."""
    return ".".join(part) if type(part) is tuple else str(part) if type(part) is int else json.dumps(part)


def _set(rng: Rng, spec: DocumentSpec, free: list[Field]) -> Edit:
    field = rng.pick([field for field in free if field.kind in ("integer", "string", "boolean")])
    value = current = lookup(spec.document, field.path)
    while value == current:
        if field.kind == "boolean":
            value = not current
        else:
            value = rng.pick(WORDS) if field.kind == "string" else rng.between(1, 3 * spec.scale.integer)
    return Set(field.path, value, (field.path[-1], field.synonym))


def _increase(rng: Rng, spec: DocumentSpec, free: list[Field]) -> Edit:
    field = rng.pick([field for field in free if field.kind == "integer"])
    return Increase(field.path, rng.between(1, spec.scale.amount))


def _append(rng: Rng, spec: DocumentSpec, free: list[Field]) -> Edit:
    field = rng.pick([field for field in free if field.kind in ("strings", "objects")])
    return Append(field.path, draw_item(rng, spec.family, field, lookup(spec.document, field.path)))


def _derive(rng: Rng, spec: DocumentSpec, free: list[Field]) -> Edit:
    target, source = (field.path for field in rng.shuffled([f for f in free if f.kind == "integer"])[:2])
    current, base = lookup(spec.document, target), lookup(spec.document, source)
    factors = [factor for factor in range(2, spec.scale.factor + 1) if factor * base != current]
    return Derive(target, source, rng.pick(factors))


DRAWS: dict[type[Edit], Callable[[Rng, DocumentSpec, list[Field]], Edit]] = {
    Set: _set,
    Increase: _increase,
    Append: _append,
    Derive: _derive,
}
