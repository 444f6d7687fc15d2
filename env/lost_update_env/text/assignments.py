"""`name = value` lines under `[section]` headers: TOML, INI, .env files, and the constants of a program."""

import re
from collections import Counter
from collections.abc import Iterator

from .entries import QUOTED, Entry, Span, child_name, flow_list, lines_of, literal

_SECTION = re.compile(r"(\[\[?)([\w.\"' -]++)\]\]?\s*+(?:[#;].*)?")
_ASSIGNMENT = re.compile(
    rf"""(?:(?:export|const|let|var)[ ])*+(?P<key>[\w.-]++)[ \t]*+=[ \t]*+
    (?P<value>{QUOTED}(?=\s*+(?:[\#;]|$))|[^\s\#;]++(?:\s++[^\s\#;]++)*+)""",
    re.VERBOSE,
)


def scan(text: str, bare: bool) -> Iterator[Entry]:
    """`bare` says whether a string may go without quotes."""
    section, in_string = "", False
    tables: Counter[str] = Counter()
    for start, line in lines_of(text):
        inside = in_string
        in_string ^= (line.count('"' * 3) + line.count("'" * 3)) % 2 == 1
        if inside:
            continue
        if header := _SECTION.fullmatch(line):
            section = child_name("", header[2])
            if header[1] == "[[":
                tables[header[2]] += 1
                section = child_name(section, tables[header[2]] - 1)
        elif found := _ASSIGNMENT.match(line):
            name = child_name(section, found["key"])
            key, value = (Span(start + found.start(part), start + found.end(part)) for part in ("key", "value"))
            strings = found["value"][0] == "[" and flow_list(text, name, value.start, value.start, key, False)
            yield strings or Entry(name, literal(found["value"], bare), value, key)
