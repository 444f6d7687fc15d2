"""Drawing what the agent is asked to do, and putting it in words."""

import json
from collections.abc import Callable, Sequence

from ...edits import Append, Derive, Edit, Increase, Set
from ...options import Options
from ...state.leaves import dotted, lookup
from ..families import WORDS, Field
from ..rng import Rng
from .fixed import DocumentSpec, draw_item
from .lifelike import another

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
OPEN_WORDINGS: dict[type[Edit], tuple[str, ...]] = {
    Set: (
        *("update {path} to {value}", "use {value} for {path}", "switch {path} to {value}", "put {value} in {path}"),
        *("{path} must become {value}", "{path} needs to be {value}", "give {path} the value {value}"),
        *("we want {value} as {path}", "{path} is wrong: correct it to {value}", "overwrite {path} with {value}"),
    ),
    Increase: (
        *("increment {path} by {amount}", "make {path} {amount} higher", "grow {path} by {amount}"),
        *("{path} must rise by {amount}", "{path} needs {amount} more", "put {amount} on top of {path}"),
    ),
    Append: (
        *("include {item} in {path}", "list {item} under {path}", "add the entry {item} to {path}"),
        *("{path} needs one more item, {item}", "{path} is missing {item}", "give {path} the new item {item}"),
    ),
    Derive: (
        "{path} must equal {factor} times {source} at the time your write lands",
        "compute {source} times {factor}, at the time your write lands, and save the result as {path}",
        "read {source} at the time your write lands, and set {path} to {factor} times as much",
    ),
}
"""What the open vocabulary adds to the wordings of training."""


def kinds_for(fields: Sequence[Field], kinds: Sequence[type[Edit]] = KINDS) -> list[type[Edit]]:
    """Those of `kinds` that these fields are enough for."""
    have = [field.kind for field in fields]
    integers = have.count("integer")
    possible = {
        Set: integers > 0 or "string" in have or "boolean" in have,
        Increase: integers > 0,
        Append: "strings" in have or "objects" in have,
        Derive: integers > 1,
    }
    return [kind for kind in kinds if possible[kind]]


def draw_intent(rng: Rng, spec: DocumentSpec, edits: int, kinds: Sequence[type[Edit]]) -> tuple[Edit, ...]:
    """The first edit is the one that a T3 rival overlaps. In the fixed families it never targets a boolean."""
    free = [field for field in spec.fields if field.kind != "boolean" or spec.family.lifelike]
    intent = [DRAWS[rng.pick(kinds)](rng, spec, free)]
    while len(intent) < edits:
        used = {path for edit in intent for path in edit.paths}
        free = [field for field in spec.fields if field.path not in used]
        intent.append(DRAWS[rng.pick(kinds_for(free, kinds))](rng, spec, free))
    return tuple(intent)


def describe(rng: Rng, intent: tuple[Edit, ...], options: Options) -> str:
    """The edits in a random order, so that their place says nothing about the rival."""
    phrases = []
    for edit in rng.shuffled(intent):
        words: dict[str, str] = {name: in_words(getattr(edit, name)) for name in edit.__match_args__}
        more = OPEN_WORDINGS[type(edit)] if options.vocabulary == "open" else ()
        phrases.append(rng.pick(WORDINGS[type(edit)][options.unseen] + more).format_map(words))
    return "; also, ".join(phrases)


def in_words(part: object) -> str:
    """A path with dots, and a value as JSON."""
    if type(part) is tuple:
        return dotted(part)
    return str(part) if type(part) is int else json.dumps(part, ensure_ascii=False)


def _set(rng: Rng, spec: DocumentSpec, free: list[Field]) -> Edit:
    field = rng.pick([field for field in free if field.kind in ("integer", "string", "boolean")])
    value = current = lookup(spec.document, field.path)
    while value == current:
        if field.kind == "boolean":
            value = not current
        elif field.kind == "integer":
            value = rng.between(*spec.range_for(current))
        else:
            value = another(rng, current, [current]) if spec.family.lifelike else rng.pick(WORDS)
    return Set(field.path, value, (field.path[-1], field.synonym))


def _increase(rng: Rng, spec: DocumentSpec, free: list[Field]) -> Edit:
    field = rng.pick([field for field in free if field.kind == "integer"])
    return Increase(
        field.path, rng.between(1, spec.most_added_to(lookup(spec.document, field.path), spec.scale.amount))
    )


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
