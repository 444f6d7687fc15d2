"""Which values of a real file make sensible tasks, and new values of the same kind."""

import re
from collections.abc import Container
from datetime import date, timedelta

from ..families import WORDS
from ..rng import Rng

MASK = "REDACTED"
"""What stands for a secret."""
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
_BOUNDED = frozenset(
    "hour minute second month day weekday year percent percentage pct mode umask status code level quality uid gid "  # noqa: SIM905
    "major minor micro patch under coverage threshold debug verbose enabled".split()
)
"""Keys whose numbers have a range or a meaning that the game does not know."""
_OPEN_LISTS = frozenset(
    "tags labels keywords topics hosts owners authors maintainers reviewers watchers members users teams notes todo "  # noqa: SIM905
    "todos facts items tasks branches exclude excludes ignore paths imports dependencies requires requirements".split()
)
_COMMANDS = frozenset("command commands cmd args argv arguments entrypoint test all slots fields order".split())  # noqa: SIM905
"""Lists in which a place has a meaning, or an item must name something that exists."""
MODULES = "bisect calendar decimal fractions getpass heapq pprint sched statistics string textwrap uuid".split()  # noqa: SIM905
_KNOWN_SHAPE = re.compile(
    r"""[~^<>=v]*\d+(\.\d+)+ | \d+[ ]?(ms|[smhdw]|[kKMGT]i?B?|px|(second|minute|hour|day|week)s?)
    | [\w./@\[\]-]+(:|@|[=>~]=)v?\d+(\.\d+)*
    | (https?://[\w.:-]+|/|\./|~/|\*\*/)[\w./*@-]*[A-Za-z]{2}[\w./*-]* | [\w.+-]+@[\w-]+(\.[\w-]+)+
    | ([a-z][\w-]*\.)+(com|org|net|io|dev|local|internal|example)""",
    re.VERBOSE,
)
_DATE = re.compile(r"[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(?![\d-])")
_TIME = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d)?")
_ADDRESS = re.compile(r"(\d{1,3}\.){3}\d{1,3}")
_REQUIREMENT = re.compile(r"[A-Za-z][\w.-]*+(\[.*\])? *(==|>=|~=|<).*")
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
    if len(value) > 120 or not value.isprintable() or MASK in value or re.search(r"[{}$%]", value):
        return False
    if any(value in choices for choices in CHOICES) or _DATE.match(value) or _TIME.fullmatch(value):
        return True
    return bool(_KNOWN_SHAPE.fullmatch(value) or (_last_word(key) in _FREE_TEXT and _WORD.search(value)))


def is_adjustable(key: str, number: int) -> bool:
    """Whether a number near this one could stand there."""
    return _last_word(key) not in _BOUNDED and number >= 0 and (_last_word(key) != "port" or 0 < number < 32_000)


def takes_more(key: str, items: list[str], any_list: bool) -> bool:
    """Whether a list could hold one more item like its first. `any_list` takes unknown keywords for free text."""
    if _last_word(key) in _COMMANDS or any(item.startswith("-") for item in items):
        return False
    known = bool(items) and all(has_alternatives("", item) for item in items)
    keywords = any(item in choices for item in items for choices in CHOICES)
    is_open = _last_word(key) in (_OPEN_LISTS if items else ("tags", "labels", "keywords"))
    return (known and not keywords) or is_open or any_list


def sentence(rng: Rng) -> str:
    return rng.pick(SENTENCES).format(rng.pick(WORDS))


def another_item(rng: Rng, items: list[str]) -> str:
    """One more for a list. A list of imports or of requirements must not get a second one of the same name."""
    if all(re.match(r"import \S|from \S+ import ", item) for item in items):
        free = [name for name in MODULES if not any(re.search(rf"\b{name}\b", item) for item in items)]
        return f"import {rng.pick(free)}" if free else f"import {rng.pick(WORDS)}_{len(items)}"
    if any(map(_REQUIREMENT.fullmatch, items)):
        free = [word for word in WORDS if not any(item.startswith(word) for item in items)]
        return f"{rng.pick(free or WORDS)}>={rng.between(1, 9)}.{rng.between(0, 20)}"
    return another(rng, items[0], items)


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
    if _DATE.match(value):
        day = date(int(value[:4]), int(value[5:7]), 1) + timedelta(int(value[8:10]) + rng.between(0, 40))
        return f"{day}{value[10:]}"
    if _TIME.fullmatch(value):
        hour, _, rest = value.partition(":")
        return f"{(int(hour) + rng.between(1, 9)) % 24:0{len(hour)}}:{rest}"
    if _NUMBERED.fullmatch(value) and (number := _LAST_NUMBER.search(value)):
        step = rng.between(1, 9)
        near_a_limit = 65_500 < int(number[0]) < 65_536 or (_ADDRESS.fullmatch(value) and int(number[0]) > 240)
        new = str(int(number[0]) + (-step if near_a_limit else step)).zfill(len(number[0]) * (number[0][0] == "0"))
        return f"{value[: number.start()]}{new}{value[number.end() :]}"
    if value.count(" ") > 1 or re.match(r"\[[ xX]\] ", value):
        box = "[ ] " if re.match(r"\[[ xX]\] ", value) else ""
        return box + sentence(rng) + ("." if value.endswith(".") else "")
    if words := list(_WORD.finditer(value)):
        old, new = words[0 if "@" in value[1:] else -1], rng.pick(WORDS)
        return value[: old.start()] + (new.capitalize() if old[0].istitle() else new) + value[old.end() :]
    return rng.pick(WORDS)
