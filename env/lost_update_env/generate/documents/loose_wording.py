"""A task as a colleague would put it: with a reason, part of a name, and no quotes. For the open vocabulary."""

import re

from ...edits import Append, Edit, Increase, Set
from ...state.leaves import dotted, lookup
from ..rng import Rng
from .fixed import DocumentSpec
from .intents import OPEN_WORDINGS, WORDINGS, in_words
from .open import draw_prose

NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
WORDINGS_OF_A_VALUE = (
    "change {path} from {old} to {value}",
    "{path} is {old}, and has to be {value}",
    "go to {value} for {path}",
)
WORDINGS_OF_A_BOOLEAN = {True: ("turn on {path}", "enable {path}"), False: ("turn off {path}", "disable {path}")}


def describe_loosely(rng: Rng, edit: Edit, spec: DocumentSpec, split: str) -> str | None:
    """None for an edit that must be put exactly."""
    if not isinstance(edit, Set | Increase | Append):
        return None
    value = edit.value if isinstance(edit, Set) else edit.amount if isinstance(edit, Increase) else edit.item
    wordings = WORDINGS[type(edit)][False] + OPEN_WORDINGS[type(edit)]
    if isinstance(edit, Set) and rng.chance(0.7 if isinstance(value, bool) else 0.25):
        wordings = WORDINGS_OF_A_BOOLEAN[value] if isinstance(value, bool) else WORDINGS_OF_A_VALUE
    said, old = _value(rng, value), _value(rng, lookup(spec.document, edit.path))
    phrase = rng.pick(wordings).format(path=_name(rng, edit, spec), value=said, amount=said, item=said, old=old)
    phrase = f"Please {phrase}" if rng.chance(0.15) else phrase
    if re.match(r"[a-z]+ (?!is |must |needs )", phrase):  # a verb, and no name
        phrase = phrase[0].upper() + phrase[1:]
    reason = draw_prose(rng, split).rstrip(".!") + "."
    return rng.pick((f"{phrase}.", f"{reason} {phrase}.", f"{phrase}. {reason}"))


def _value(rng: Rng, value: object) -> str:
    if type(value) is int and 0 <= value < len(NUMBERS) and rng.chance(0.3):
        return NUMBERS[value]
    return value if isinstance(value, str) and " " not in value and rng.chance(0.7) else in_words(value)


def _name(rng: Rng, edit: Edit, spec: DocumentSpec) -> str:
    """The last keys that tell it from every other field, and sometimes as plain words."""
    whole, others = dotted(edit.path), [dotted(field.path) for field in spec.fields if field.path != edit.path]
    keys = whole.split(".")
    ends = (".".join(keys[-count:]) for count in range(1, len(keys) + 1))
    name = next((end for end in ends if not any(f".{other}".endswith(f".{end}") for other in others)), whole)
    if "[" in name or rng.chance(0.6):
        return name
    return "the " + " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower()
