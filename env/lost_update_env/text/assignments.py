"""Formats of `name = value` lines: TOML, INI, and those that have no parser here, such as .env files and C."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

from .entries import (
    QUOTED,
    REST,
    Entry,
    Reading,
    Span,
    by_name,
    child_name,
    flattened,
    line_list,
    lines_of,
    quoted_list,
    span_of,
    typed,
)

_TOML_KEY = re.compile(rf"[\w-]++|{QUOTED}")
_TOML_KEYS = rf"(?:{_TOML_KEY.pattern})(?:[ \t]*+\.[ \t]*+(?:{_TOML_KEY.pattern}))*+"
_TOML_TABLE = re.compile(rf"\s*+(\[\[?)\s*+({_TOML_KEYS})\s*+\]\]?\s*+(?:#.*)?")
_TOML_PAIR = re.compile(rf"\s*+(?P<key>{_TOML_KEYS})\s*+=\s*+(?P<value>{QUOTED}|[^\s#]++)")
_INI_SECTION = re.compile(r"\[(.+)\]")
_INI_VALUE = r"[^\s#;]\S*+(?:\s++[^\s#;]\S*+)*+"
_INI_PAIR = re.compile(rf"(?P<key>[^\s=:#;](?:[ \t]*+[^\s=:])*+)\s*+[=:]\s*+(?P<value>(?:{_INI_VALUE})?)")
_INI_ITEM = re.compile(rf"\s++({_INI_VALUE})")
_NO_SECTION = "\0"
_BOOLEANS = {word: value for word, value in configparser.ConfigParser.BOOLEAN_STATES.items() if word.isalpha()}

SHELL = re.compile(rf"^(?:export )?(?P<key>[A-Za-z_]\w*+)=(?P<value>{QUOTED}|[^\s;'\"`$(]++)(?=[ \t]*+(?:#|$))", re.M)
MAKE = re.compile(r"^(?:export )?(?P<key>[A-Za-z_][\w.-]*+) *+[:?]?= *+(?P<value>[^\s#\\]++)(?= *+(?:#|$))", re.M)
CODE = re.compile(
    rf"""^(?:(?:\#[ ]*+define|export|pub|static|public|private|final|const|let|var|local|int|ARG|ENV)[ ]++)*+
    (?P<key>[A-Za-z_][\w.]*+)(?:(?::[ ]\w++)?[ \t]*+=[ \t]*+|(?<=[A-Z_]{{2}})[ \t]++)
    (?P<value>{QUOTED}|\d++|true|false)(?=[ \t]*+;?[ \t]*+(?:\#|//|/\*|$))""",
    re.MULTILINE | re.VERBOSE,
)
_BLOCK = re.compile(rf"(?<![\w\\])(?:{QUOTED})|//[^\n]*+|(/\*.*?(?:\*/|\Z)|`[^`]*+`)", re.DOTALL)
"""Comments and strings of several lines, in which nothing is assigned."""
_SPELLING = re.compile(rf"(?<![\w\\])({QUOTED})|(?<=\S)[ \t]++")


def read_toml(text: str) -> Reading:
    return Reading(by_name(flattened(tomllib.loads(text))), _toml_entries(text))


def _toml_entries(text: str) -> Iterator[Entry]:
    table, in_string = "", False
    last_items: dict[str, int] = {}
    for start, line in lines_of(text):
        inside = in_string
        in_string ^= (line.count('"' * 3) + line.count("'" * 3)) % 2 == 1
        if inside or in_string:
            continue
        if header := _TOML_TABLE.fullmatch(line):
            table, keys = "", _TOML_KEY.findall(header[2])
            for number, key in enumerate(keys, 1):
                table = child_name(table, key.strip("\"'"))
                if header[1] == "[[" and number == len(keys):
                    last_items[table] = last_items.get(table, -1) + 1
                table = child_name(table, last_items[table]) if table in last_items else table
        elif found := _TOML_PAIR.match(line):
            name = child_name(table, ".".join(key.strip("\"'") for key in _TOML_KEY.findall(found["key"])))
            key, value = span_of(found, "key", start), span_of(found, "value", start)
            strings = found["value"][0] == "[" and quoted_list(text, name, value.start, key)
            yield strings or Entry(name, value, key)


def read_ini(text: str) -> Reading:
    """Quotes are a part of a value. A value whose lines all follow its key is a list."""
    parser = configparser.ConfigParser(
        allow_no_value=True, inline_comment_prefixes=("#", ";"), interpolation=None, default_section="\0\0"
    )
    parser.optionxform = str  # type: ignore[method-assign,assignment]
    try:
        parser.read_string(f"[{_NO_SECTION}]\n{text}")
    except (configparser.Error, AttributeError) as error:  # the second is for more lines of a key that has no value
        raise ValueError(f"configparser refuses it, with {type(error).__name__}") from None  # its message quotes a line
    pairs: list[tuple[str, Any]] = [(REST, ("sections", repr(parser.sections())))]
    for section in parser.sections():
        for key, value in parser.items(section):
            if value and value[0] == "\n":
                read: Any = list(filter(None, value.split("\n")))
            else:
                read = ("no value", "") if value is None else _BOOLEANS.get(value.lower(), typed(value))
            pairs.append((child_name(section.strip(_NO_SECTION), key), read))
    return Reading(by_name(pairs), _ini_entries(text))


def _ini_entries(text: str) -> Iterator[Entry]:
    section = ""
    lists: list[tuple[str, list[Span]]] = []
    for start, line in lines_of(text):
        if header := _INI_SECTION.match(line):
            section = header[1]
        elif found := _INI_PAIR.match(line):
            lists.append((child_name(section, found["key"]), []))
            if found["value"]:
                yield Entry(lists[-1][0], span_of(found, "value", start), span_of(found, "key", start))
        elif lists and (item := _INI_ITEM.match(line)):
            lists[-1][1].append(span_of(item, 1, start))
    yield from (line_list(text, name, items) for name, items in lists if items)


def read_unparsed(text: str, pattern: re.Pattern[str], comments: re.Pattern[str], quotes: bool = True) -> Reading:
    """With no parser, a text means its assignments and the words of its other lines. `quotes` may enclose a string."""
    blocks = _BLOCK.sub(lambda each: "#" * len(each[0]) if each[1] else each[0], text) if pattern is CODE else text
    found = list(pattern.finditer(blocks))
    pairs = [
        (each["key"], _unquoted(each["value"], pattern is SHELL) if quotes else typed(each["value"])) for each in found
    ]
    # The order of a shell's or an .env file's assignments does not count.
    own_lines = [(each.start() if pattern is SHELL else each.start("value"), each.end("value")) for each in found]
    code = "".join(text[one[1] : other[0]] for one, other in pairwise([(0, 0), *own_lines, (len(text), 0)]))
    code = _SPELLING.sub(
        partial(_usual, quotes=pattern is CODE), comments.sub(lambda each: "" if each[1] else each[0], code)
    )
    rest = filter(None, map(str.rstrip, code.split("\n")))
    entries = (Entry(each["key"], span_of(each, "value"), span_of(each, "key")) for each in found)
    return Reading(by_name([*pairs, (REST, ("text", "\n".join(rest)))]), entries)


def _usual(found: re.Match[str], quotes: bool) -> str:
    """One space for several, and with `quotes` one kind of quote."""
    if not found[1]:
        return " "
    return f'"{found[1][1:-1]}"' if quotes and not re.search(r"[\"'\\$#]", found[1][1:-1]) else found[1]


def _unquoted(written: str, untyped: bool) -> Any:
    """In a shell, `"80"` and `80` are one value."""
    if written[0] not in "\"'":
        return typed(written)
    value = written[1:-1]
    with suppress(ValueError):
        value = json.loads(written)
    return typed(value) if untyped else value
