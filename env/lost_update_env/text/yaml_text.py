"""The one-line values and the lists of strings in YAML. It follows indentation, and is no parser."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from .entries import QUOTED, Entry, Span, child_name, flow_list, lines_of, literal

_LINE = re.compile(
    rf"""(?P<indent>[ \t]*+)(?P<dash>-(?:[ \t]++|$))?
    (?:(?P<key>{QUOTED}|[^\s\#"'\[{{](?:[^:\#]|:(?=\S))*+):(?=\s|$))?[ \t]*+
    (?P<value>{QUOTED}(?=\s*+(?:\#|$))|(?:[^\s\#]\S*+(?:\s++[^\s\#]\S*+)*+)?)""",
    re.VERBOSE,
)


class _Open(NamedTuple):
    indent: int
    name: str
    is_item: bool = False


class ListItem(NamedTuple):
    line: Span
    lead: str
    value: object


def scan(text: str) -> Iterator[Entry]:
    stack = [_Open(-1, "")]
    entries: list[Entry] = []
    lengths: Counter[str] = Counter()
    lists: dict[str, list[ListItem]] = defaultdict(list)
    continued: set[str] = set()
    ended: _Open | None = None  # the last value. A deeper line goes on with it
    for start, line in lines_of(text):
        found = _LINE.match(line)
        if not found or not (found["dash"] or found["key"] or found["value"]):
            continue
        indent = len(found["indent"])
        if ended and indent > ended.indent:
            continued.add(ended.name)
            continue
        while stack[-1].indent > indent or (stack[-1].indent == indent and (stack[-1].is_item or not found["dash"])):
            stack.pop()
        parent, ended = stack[-1].name, None
        if found["dash"]:
            lengths[parent] += 1
            if not found["key"] and found["value"]:
                item = ListItem(
                    Span(start, start + len(line)), line[: found.start("value")], literal(found["value"], True)
                )
                lists[parent].append(item)
                ended = _Open(indent, parent)
                continue
            stack.append(_Open(indent, child_name(parent, lengths[parent] - 1), is_item=True))
            indent += len(found["dash"])
        if not found["key"]:
            continue
        quoted = found["key"][0] in "\"'"
        key = Span(start + found.start("key") + quoted, start + found.end("key") - quoted)
        own = _Open(indent, child_name(stack[-1].name, key.of(text)))
        value = Span(start + found.start("value"), start + found.end("value"))
        if not found["value"] or re.fullmatch(r"[&!]\S*", found["value"]):
            stack.append(own)
            continue
        ended = own
        strings = found["value"][0] == "[" and flow_list(text, own.name, key.stop + quoted + 1, value.start, key, True)
        entries.append(strings or Entry(own.name, literal(found["value"], bare=True), value, key))
    yield from (entry for entry in entries if entry.name not in continued)
    for name, items in lists.items():
        if len(items) == lengths[name] and name not in continued and (whole := block_list(name or "the list", items)):
            yield whole


def block_list(name: str, items: list[ListItem]) -> Entry | None:
    """A list with one string to a line. None if anything else stands in it."""
    adjacent = all(before.line.stop + 1 == after.line.start for before, after in pairwise(items))
    if not adjacent or any(type(item.value) is not str or item.lead != items[0].lead for item in items):
        return None
    spans = tuple(Span(item.line.start + len(item.lead), item.line.stop) for item in items)
    span = Span(max(0, items[0].line.start - 1), items[-1].line.stop)
    return Entry(name, [item.value for item in items], span, Span(0, 0), spans, "\n" + items[0].lead)
