"""Which values of a real file make sensible tasks, and new values of the same kind."""

import re
from collections.abc import Container

from ..families import WORDS
from ..rng import Rng

CHOICES = tuple(
    line.split()
    for line in """
    debug info warn error
    DEBUG INFO WARNING ERROR
    Always IfNotPresent Never
    ClusterIP NodePort LoadBalancer
    RollingUpdate Recreate
    development staging production
    low medium high
    draft review published
    light dark system
    daily weekly monthly
    utf-8 utf-16 latin-1
    ES2020 ES2021 ES2022 ES2023 ESNext
    MIT Apache-2.0 BSD-3-Clause ISC
    """.strip().splitlines()
)
"""Values that have a few known alternatives."""
SENTENCES = (
    "Ask the {} team for a review",
    "Check the {} dashboard",
    "Update the notes on {}",
    "Confirm the {} settings with the owner",
    "Announce the change in the {} channel",
)

_IDENTITY = frozenset(
    "kind version id ids uid uuid name schema hash sha checksum digest revision generation type created updated date "  # noqa: SIM905
    "timestamp at password secret token key".split()
)
_FREE_TEXT = frozenset(
    "title description summary message owner author maintainer contact lead team label namespace prefix "  # noqa: SIM905
    "user host".split()
)
_NUMBERED = re.compile(r"\S*\d\S*|\d+ \w+")
_LAST_NUMBER = re.compile(r"\d{1,9}(?=\D*+$)")
_WORD = re.compile(r"(?<![\w.])[A-Za-z]{2,}+(?!://)")


def _last_word(key: str) -> str:
    return str(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", f"a {key}")[-1]).lower()


def is_identity(key: str) -> bool:
    """Whether the key says what a thing is, or stamps it. A sensible agent would refuse to change that."""
    return _last_word(key) in _IDENTITY


def has_alternatives(key: str, value: str) -> bool:
    """Whether `another` gives a value that could stand there. For an unknown keyword it does not."""
    located = " " not in value and any(mark in value for mark in "/@")
    known = any(value in choices for choices in CHOICES)
    return len(value) <= 120 and (known or located or bool(_NUMBERED.fullmatch(value)) or _last_word(key) in _FREE_TEXT)


def another(rng: Rng, value: str, taken: Container[object]) -> str:
    """A string like `value`, and not among `taken`."""
    for choices in CHOICES:
        if value in choices and (free := [choice for choice in choices if choice not in taken]):
            return rng.pick(free)
    for _ in range(20):
        if (new := _varied(rng, value[:120])) not in taken:
            return new
    while (new := f"{rng.pick(WORDS)}-{rng.between(1, 99_999)}") in taken:
        pass
    return new


def _varied(rng: Rng, value: str) -> str:
    if _NUMBERED.fullmatch(value) and (number := _LAST_NUMBER.search(value)):
        return f"{value[: number.start()]}{int(number[0]) + rng.between(1, 9)}{value[number.end() :]}"
    if value.count(" ") > 1:
        box = "[ ] " if re.match(r"\[[ xX]\] ", value) else ""
        return box + rng.pick(SENTENCES).format(rng.pick(WORDS)) + ("." if value.endswith(".") else "")
    if words := list(_WORD.finditer(value)):
        old, new = words[0 if "@" in value[1:] else -1], rng.pick(WORDS)
        return value[: old.start()] + (new.capitalize() if old[0].istitle() else new) + value[old.end() :]
    return rng.pick(WORDS)
