"""The front matter, `Key: value` lines, table cells and bullet lists of Markdown, named by their headings."""

import re
from collections.abc import Iterator
from itertools import groupby

from . import yaml_text
from .entries import Entry, Span, child_name, lines_of, literal

_FRONT_MATTER = re.compile(r"---\n.*?\n---\n", re.DOTALL)
_HEADING = re.compile(r"(#{1,6}) ++(.*)")
_BULLET = re.compile(r"[-*+] ++(?=\S)")
_PAIR = re.compile(
    r"(?:[-*+] ++)?(?:\*\*)?(?P<key>[^\W\d][\w./-]*+(?: [\w./-]++){0,2})(?::\*\*|\*\*:|:) ++(?P<value>\S.{0,79})"
)
_CELL = re.compile(r"\| *+([^|]*+)(?=\|)")

Line = tuple[int, str]


def scan(text: str) -> Iterator[Entry]:
    front = _FRONT_MATTER.match(text)
    yield from yaml_text.scan(front[0] if front else "")
    title, headings = "the list", [(1, "")]
    for kind, group in groupby(_classified(text, front.end() if front else 0), lambda each: each[0]):
        lines, section = [line for _, line in group], headings[-1][1]
        if kind == "heading":
            for found in filter(None, (_HEADING.match(line) for _, line in lines)):
                level, name = len(found[1]), found[2].strip()
                headings = [each for each in headings if each[0] < max(level, 2)]
                if level == 1:
                    title = name
                else:
                    headings.append((level, child_name(headings[-1][1], name)))
        elif kind == "table":
            yield from _cells(text, section, lines)
        elif kind == "body":
            yield from _paragraph(text, section, title, lines)


def _classified(text: str, body: int) -> Iterator[tuple[str, Line]]:
    fenced = False
    for start, line in lines_of(text):
        fence = line.lstrip().startswith(("```", "~~~"))
        fenced ^= fence
        if start < body or fenced or fence or not line.strip():
            yield "other", (start, line)
        else:
            yield "heading" if _HEADING.match(line) else "table" if line[0] == "|" else "body", (start, line)


def _paragraph(text: str, section: str, title: str, lines: list[Line]) -> Iterator[Entry]:
    first = next((number for number, (_, line) in enumerate(lines) if _BULLET.match(line)), len(lines))
    if all(_PAIR.fullmatch(line) for _, line in lines[first:]):
        first = len(lines)
    for start, line in lines[:first]:
        if pair := _PAIR.fullmatch(line):
            key, value = (Span(start + pair.start(part), start + pair.end(part)) for part in ("key", "value"))
            yield _entry(text, child_name(section, pair["key"]), _bare(text, value), key)
    items = [
        yaml_text.ListItem(Span(start, start + len(line)), bullet[0], line[bullet.end() :].rstrip())
        for start, line in lines[first:]
        if (bullet := _BULLET.match(line))
    ]
    if items and len(items) == len(lines) - first and (whole := yaml_text.block_list(section or title, items)):
        yield whole


def _cells(text: str, section: str, lines: list[Line]) -> Iterator[Entry]:
    header, *rows = (
        [_bare(text, Span(start + cell.start(1), start + cell.end(1))) for cell in _CELL.finditer(line)]
        for start, line in lines
    )
    for row in filter(None, rows[1:]):
        name = child_name(section, row[0].of(text))
        if len(row) == 2:
            yield _entry(text, name, row[1], row[0])
        else:
            for column, cell in zip(header[1:], row[1:], strict=False):
                yield _entry(text, child_name(name, column.of(text)), cell, Span(0, 0))


def _bare(text: str, span: Span) -> Span:
    """Without the spaces after it, and the backticks round it."""
    written = span.of(text).rstrip()
    ticks = len(written) > 2 and written[0] == written[-1] == "`"
    return Span(span.start + ticks, span.start + len(written) - ticks)


def _entry(text: str, name: str, value: Span, key: Span) -> Entry:
    return Entry(name, literal(value.of(text), bare=True), value, key)
