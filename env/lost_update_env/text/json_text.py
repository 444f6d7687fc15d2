"""JSON as people write it: with comments and trailing commas, or as an array."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..state.content import MAX_DEPTH, decode, nested_deeper
from .entries import Entry, Span, child_name, flow_list, literal

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*+|/\*(?:.*?\*/|.*)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING}|[\[{{,]\s*+,)|,(?=\s*+[\]}}])")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]|[^\s\[\]{{}}:,]++")


def as_plain_json(text: str) -> str:
    """With spaces in the place of comments and trailing commas, so that every offset and line holds."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
    return text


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


def scan(text: str, comments: bool) -> Iterator[Entry]:
    """Nothing, if the text does not parse."""
    plain = as_plain_json(text) if comments else text
    try:
        parse_json(plain)
    except ValueError:
        return
    stack, position = [_Open("", 0)], 0
    while token := _TOKEN.search(plain, position):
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
        strings = token[0] == "[" and flow_list(
            text, name or "the list", token.start(), token.start(), key or Span(0, 0), False
        )
        if strings:
            position = strings.span.stop
            yield strings
        elif token[0] in ("[", "{"):
            stack.append(_Open(name, 0 if token[0] == "[" else None))
        elif key:
            yield Entry(name, literal(token[0], bare=False), Span(*token.span()), key)
