"""Markdown, read by markdown-it: front matter, `Key: value` lines, table cells and lists, named by their headings."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from .entries import NOWHERE, REST, Entry, Reading, Span, by_name, child_name, line_list, lines_of, span_of, typed
from .yaml_text import read_yaml

_FRONT_MATTER = re.compile(r"(---\n[\w-]+:.*?\n)---\n", re.DOTALL)
_MARKER = re.compile(r" *+(?:[-*+]|(\d+)[.)])[ \t]*+")
_PAIR = re.compile(
    r"(?: *+[-*+] ++)?(?:\*\*)?(?P<key>[^\W\d][\w./-]*+(?: [\w./-]++){0,2})(?::\*\*|\*\*:|:) ++"
    r"(?P<value>\S.{0,79}?)\s*+"
)
_CELL = re.compile(r" *+((?:[^|\\]|\\.?)*+)(?:\||$)")


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt  # generated JSON needs only the standard library

    return MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])


def read_markdown(text: str) -> Reading:
    front = _FRONT_MATTER.match(text)
    settings = read_yaml(front[1]) if front else Reading({}, ())
    reader = _Reader(text, "\n" * front[0].count("\n") + text[front.end() :] if front else text)
    pairs = [*settings.values.items(), *reader.values, (REST, ("blocks", repr(reader.rest)))]
    return Reading(by_name(pairs), [*settings.entries, *reader.entries])


class _Reader:
    def __init__(self, text: str, body: str) -> None:
        self.values: list[tuple[str, Any]] = []
        self.entries: list[Entry] = []
        self.rest: list[Any] = []
        self._text, self._lines = text, list(lines_of(text))
        links: dict[str, Any] = {}
        title, headings = "the list", [(1, "")]
        for block in _split(_parser().parse(body.replace("\r", " "), links), 0):
            kind, section = block[0].type, headings[-1][1]
            if kind == "heading_open":
                level, name = int(block[0].tag[1]), _squeezed(block[1].content)
                headings = [each for each in headings if each[0] < max(level, 2)]
                if level == 1:
                    title = name
                else:
                    headings.append((level, child_name(headings[-1][1], name)))
                self.rest.append((level, name))
            elif kind == "paragraph_open":
                self._pairs(section, range(*block[0].map))
            elif kind == "table_open":
                self._table(section, [token.map[0] for token in block if token.type == "tr_open"])
            elif kind.endswith("list_open"):
                self._list(section, title, list(_split(block[1:-1], 1)))
            else:
                self.rest.append(_meaning(block))
        self.rest.append({label: link["href"] for label, link in links.get("references", {}).items()})

    def _add(self, name: str, value: Span, key: Span) -> None:
        written = value.of(self._text)
        ticks = len(written) > 2 and written[0] == written[-1] == "`"
        self.values.append((name, typed(written[1:-1] if ticks else written)))
        self.entries.append(Entry(name, Span(value.start + ticks, value.stop - ticks), key))

    def _pairs(self, section: str, numbers: range) -> None:
        words = []
        for start, line in (self._lines[number] for number in numbers):
            if pair := _PAIR.fullmatch(line):
                self._add(child_name(section, pair["key"]), span_of(pair, "value", start), span_of(pair, "key", start))
                line = line[: pair.start("key")] + line[pair.end("key") : pair.start("value")]
            words += line.split()
        self.rest.append(words)

    def _table(self, section: str, rows: list[int]) -> None:
        header, *body = map(self._cells, rows)
        columns = [cell.of(self._text) for cell in header]
        self.rest.append((columns, list(map(len, body))))
        for first, *cells in filter(None, body):
            name = child_name(section, first.of(self._text))
            if len(header) == 2 and cells:
                self._add(name, cells[0], first)
                continue
            self.rest.append(name)
            for column, cell in zip(columns[1:], cells, strict=False):
                self._add(child_name(name, column), cell, NOWHERE)

    def _cells(self, number: int) -> list[Span]:
        start, line = self._lines[number]
        inner = _CELL.finditer(line.rstrip(), line.index("|") + 1 if line.lstrip().startswith("|") else 0)
        return [Span(start + each.start(1), start + each.start(1) + len(each[1].rstrip())) for each in inner if each[0]]

    def _list(self, section: str, title: str, items: list[list[Any]]) -> None:
        """An item's value is its first paragraph. One that is all `Key: value` lines is no list."""
        lines = [range(*(item[1] if len(item) > 2 else item[0]).map) for item in items]
        if all(len(item) == 5 and len(own) == 1 for item, own in zip(items, lines, strict=True)) and all(
            _PAIR.fullmatch(self._lines[own[0]][1]) for own in lines
        ):
            for own in lines:
                self._pairs(section, own)
            return
        values, spans, marker = [], [], None
        for item, own in zip(items, lines, strict=True):
            start, line = self._lines[item[0].map[0]]
            marker = _MARKER.match(line)
            end, last = next(each for each in reversed(self._lines[slice(*item[0].map)]) if each[1].strip())
            spans.append(Span(start + (marker.end() if marker else 0), end + len(last)))
            value = _squeezed(self._text[spans[-1].start : self._lines[own[-1]][0] + len(self._lines[own[-1]][1])])
            values.append(re.sub(r"^\[X\]", "[x]", value))
            if below := [token for block in list(_split(item[1:-1], 2))[1:] for token in block]:
                self.rest.append((values[-1], _meaning(below)))
        entry = line_list(self._text, section or title, spans)
        separator = entry.separator.replace(marker[1], str(int(marker[1]) + 1)) if marker and marker[1] else None
        loose = len(spans) > 1 and self._text.count("\n", spans[0].stop, spans[1].start) > 1
        self.values.append((entry.name, values))
        self.entries.append(entry._replace(separator="\n" * loose + (separator or entry.separator)))
        self.rest.append("numbered list" if separator else "list")


def _split(tokens: list[Any], level: int) -> Iterator[list[Any]]:
    """Into the blocks that stand at this level."""
    start = 0
    for number, token in enumerate(tokens, 1):
        if token.level == level and token.nesting <= 0:
            yield tokens[start:number]
            start = number


def _meaning(tokens: list[Any]) -> list[tuple[str, str, str]]:
    return [(t.type, t.info, _squeezed(t.content) if t.type == "inline" else t.content) for t in tokens]


def _squeezed(text: str) -> str:
    return " ".join(text.split())
