"""A setting or a list of strings in a text, with the place where it stands."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

MAX_NAME = 200
"""Longer names are not offered. The limit also keeps a scan linear in deeply nested text."""

QUOTED = r""""(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+'"""  # fmt: skip
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_NO_STRING = re.compile(
    r"[-+]?[0-9_]*+\.?[0-9_]*+(?:e[-+]?[0-9]++)?|0[xo]\w+|~|null|true|false|yes|no|on|off|"
    r"[\[{&*!|>%@`'\"#].*|.*: .*|.* #.*",
    re.IGNORECASE,
)
_FLOW_ITEM = re.compile(rf"""\s*+({QUOTED}|[^\s,\[\]{{}}#"'][^,\[\]{{}}#\n]*+)\s*+(,|(?=\]))""")
_FLOW_END = re.compile(r"\s*+\]")


class Span(NamedTuple):
    start: int
    stop: int

    def of(self, text: str) -> str:
        return text[self.start : self.stop]


class Entry(NamedTuple):
    name: str
    """Its whole path, such as `image.tag` or `containers[0].name`."""
    value: Any
    """A whole number, a switch, a string or a list of strings. None for anything else."""
    span: Span
    key: Span
    """The end of the name, as far as it stands beside the value."""
    items: tuple[Span, ...] = ()
    """Of a list: each item as it is written."""
    separator: str = ""
    """Of a list: what goes between the last item and a new one."""


def child_name(parent: str, key: str | int) -> str:
    name = f"{parent}[{key}]" if type(key) is int else f"{parent}.{key}" if parent else str(key)
    return name[: MAX_NAME + 1]


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its offset."""
    start = 0
    for line in text.split("\n"):
        yield start, line
        start += len(line) + 1


def literal(written: str, bare: bool) -> Any:
    """The value that this spells. `bare` says whether a string may go without quotes."""
    if _WHOLE.fullmatch(written):
        return int(written)
    if written in ("true", "false"):
        return written == "true"
    if re.fullmatch(QUOTED, written):
        with suppress(ValueError):
            return json.loads(written) if written[0] == '"' else written[1:-1]
        return None
    return written if bare and not _NO_STRING.fullmatch(written) else None


def flow_list(text: str, name: str, start: int, bracket: int, key: Span, bare: bool) -> Entry | None:
    """The `["a", "b"]` that opens at `bracket`, if it holds only strings and no comment. Its span is from `start`."""
    items, position = [], bracket + 1
    while item := _FLOW_ITEM.match(text, position):
        items.append(Span(item.start(1), item.start(1) + len(item[1].rstrip())))
        position = item.end()
    values = [literal(item.of(text), bare) for item in items]
    if not (end := _FLOW_END.match(text, position)) or not all(type(value) is str for value in values):
        return None
    lead = text[bracket + 1 : items[0].start] if items else ""
    separator = f",{lead}" if "\n" in lead else ", " if items else ""
    return Entry(name, values, Span(start, end.end()), key, tuple(items), separator)
