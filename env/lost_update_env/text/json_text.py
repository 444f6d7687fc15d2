"""JSON, also as people write it: with comments and trailing commas."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..state.content import MAX_DEPTH, decode, nested_deeper
from .entries import NOWHERE, Entry, Reading, Span, by_name, child_name, flattened, quoted_list

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*+|/\*(?:.*?\*/|.*)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING}|[\[{{,]\s*+,)|,(?=\s*+[\]}}])")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]|[^\s\[\]{{}}:,]++")


def as_plain_json(text: str) -> str:
    """With spaces in the place of comments and trailing commas, so that every offset and line holds."""
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def parse_json(text: str) -> object:
    """Raises ValueError, which names the line of a syntax error."""
    if nested_deeper(text, MAX_DEPTH):
        raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels")
    return decode(text)


@dataclass
class _Open:
    name: str
    items: int | None
    """None in an object."""
    key: Span | None = None


def read_json(text: str) -> Reading:
    return Reading(by_name(flattened(parse_json(text))), _entries(text))


def read_jsonc(text: str) -> Reading:
    return read_json(as_plain_json(text))._replace(entries=_entries(_blanked(_COMMENT, text)))


def _entries(text: str) -> Iterator[Entry]:
    stack, position = [_Open("", 0)], 0
    while token := _TOKEN.search(text, position):
        parent, position = stack[-1], token.end()
        if token[0] in ("]", "}"):
            stack.pop()
            continue
        if parent.items is None and parent.key is None:
            parent.key = Span(token.start() + 1, token.end() - 1)
            continue
        key, parent.key = parent.key, None
        name = child_name(parent.name, key.of(text) if key else parent.items or 0) if len(stack) > 1 else ""
        parent.items = None if parent.items is None else parent.items + 1
        strings = token[0] == "[" and quoted_list(text, name or "the list", token.start(), key or NOWHERE)
        if strings:
            position = strings.span.stop
            yield strings
        elif token[0] in ("[", "{"):
            stack.append(_Open(name, 0 if token[0] == "[" else None))
        elif key:
            yield Entry(name, Span(*token.span()), key)
