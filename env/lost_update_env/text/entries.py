"""What a parser reads in a text, and where its settings and lists stand."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..state.leaves import Document

MAX_NAME = 200
"""Longer names are not offered. The limit also keeps a scan linear in deeply nested text."""
REST = "\nrest"
"""The name of whatever a text means besides its named values."""

QUOTED = r""""(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+'"""  # fmt: skip
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_BETWEEN = r"(?:\s++|\#[^\n]*+)*+"
_FLOW_ITEM = re.compile(rf"{_BETWEEN}({QUOTED}){_BETWEEN}(?:,|(?=\]))")
_FLOW_END = re.compile(rf"{_BETWEEN}\]")


class Span(NamedTuple):
    start: int
    stop: int

    def of(self, text: str) -> str:
        return text[self.start : self.stop]

    def lines(self, text: str) -> "Span":
        """Widened to whole lines."""
        last = text.find("\n", max(self.start, self.stop - 1))
        return Span(text.rfind("\n", 0, self.start) + 1, len(text) if last < 0 else last + 1)


NOWHERE = Span(0, 0)


class Entry(NamedTuple):
    """The place of a setting or a list of strings. Its value is the parser's to say."""

    name: str
    """Its whole path, such as `image.tag` or `containers[0].name`."""
    span: Span
    key: Span = NOWHERE
    """The end of the name, as far as it stands beside the value."""
    items: tuple[Span, ...] = ()
    separator: str = ""
    """What goes between two items. It starts with a comma where the list is in brackets."""


class Reading(NamedTuple):
    values: Document
    """All that the text means, by flat names. A value is a whole number, a boolean, a string or a list of strings.
    Any other is a tuple of its type and its text, so that 80.0 is not 80, and a date is not a string."""
    entries: Iterable[Entry]


def child_name(parent: str, key: str | int) -> str:
    name = f"{parent}[{key}]" if type(key) is int else f"{parent}.{key}" if parent else str(key)
    return name[: MAX_NAME + 1]


def by_name(pairs: Iterable[tuple[str, Any]]) -> Document:
    """A name that comes again gets a number, after a line break that no other name has."""
    values: Document = {}
    repeats: Counter[str] = Counter()
    for name, value in pairs:
        if name in values:
            repeats[name] += 1
            name = f"{name}\n{repeats[name]}"
        values[name] = value
    return values


def key_mark(parent: str, key: object) -> list[tuple[str, Any]]:
    """A value that tells the key `a.b` from `b` under `a`, which have one name."""
    return [("\ndotted", ("key in", parent))] if isinstance(key, str) and ("." in key or "[" in key) else []


def flattened(data: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The values in a parser's nested data, for `by_name`."""
    if isinstance(data, list) and all(type(item) is str for item in data):
        yield name or "the list", data
    elif isinstance(data, dict | list) and data:
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from key_mark(name, key)
            yield from flattened(item, child_name(name, key))
    else:
        yield name, data if type(data) in (str, int, bool, tuple) else (type(data).__name__, str(data))


def typed(text: str) -> int | bool | str:
    """For a format whose values are all text."""
    return int(text) if _WHOLE.fullmatch(text) else {"true": True, "false": False}.get(text.lower(), text)


def span_of(found: re.Match[str], group: int | str, offset: int = 0) -> Span:
    """Of a group that was matched in the line at `offset`."""
    return Span(offset + found.start(group), offset + found.end(group))


def line_start(text: str, number: int) -> int:
    """The offset of a line, counted from 0."""
    return sum(map(len, text.split("\n", number)[:number])) + number


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its offset."""
    start = 0
    for line in text.split("\n"):
        yield start, line
        start += len(line) + 1


def in_brackets(text: str, name: str, span: Span, key: Span, items: list[Span]) -> Entry:
    """A list like `["a", "b"]`."""
    own_lines = bool(items) and "\n" in text[span.start : items[0].start]
    indent = re.match(r"[ \t]*", items[0].lines(text).of(text)) if own_lines else None
    return Entry(name, span, key, tuple(items), f",\n{indent[0]}" if indent else ", ")


def quoted_list(text: str, name: str, bracket: int, key: Span) -> Entry | None:
    """The list that opens at `bracket`, if it holds only quoted strings."""
    items, position = [], bracket + 1
    while item := _FLOW_ITEM.match(text, position):
        items.append(Span(*item.span(1)))
        position = item.end()
    end = _FLOW_END.match(text, position)
    return end and in_brackets(text, name, Span(bracket, end.end()), key, items)


def line_list(text: str, name: str, items: list[Span]) -> Entry:
    """A list in which each item starts a line, after a lead such as `  - `."""
    lead = text[items[-1].lines(text).start : items[-1].start]
    return Entry(name, Span(items[0].start, items[-1].stop), NOWHERE, tuple(items), f"\n{lead}")
