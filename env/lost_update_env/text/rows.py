"""Formats with one thing to a line: CSV, pip's requirements, and lists of patterns such as .gitignore."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import Any

from .entries import REST, Entry, Reading, by_name, child_name, line_list, lines_of, span_of, typed

REQUIREMENTS = "requirements"
_PATTERN = re.compile(r"(?!#)(.*\S)")
_REQUIREMENT = re.compile(r"[ \t]*+([^\s#]\S*+(?:[ \t]++[^\s#]\S*+)*+)")


def read_csv(text: str, delimiter: str) -> Reading:
    """A cell is named by its row's first cell and its column's heading."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
    try:
        rows = [(reader.line_num, row) for row in reader if row]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None
    header = rows[0][1] if rows else []
    pairs: list[tuple[str, Any]] = [(REST, ("rows", repr([header, *((row[0], len(row)) for _, row in rows)])))]
    for _, (first, *cells) in rows[1:]:
        pairs += [(child_name(first, column), typed(cell)) for column, cell in zip(header[1:], cells, strict=False)]
    has_headings = not any(re.fullmatch(r"[-+.\d\s]*", cell) for cell in header[1:])
    return Reading(by_name(pairs), _cells(text, delimiter, rows) if has_headings else ())


def _cells(text: str, delimiter: str, rows: list[tuple[int, list[str]]]) -> Iterator[Entry]:
    cell, lines = re.compile(rf'(?:^|{delimiter})("(?:[^"]|"")*+"|[^{delimiter}]*+)'), list(lines_of(text))
    for number, row in rows[1:]:
        start, line = lines[number - 1]
        for column, found in list(zip(rows[0][1], cell.finditer(line), strict=False))[1:]:
            yield Entry(child_name(row[0], column), span_of(found, 1, start))


def read_requirements(text: str) -> Reading:
    from packaging.requirements import InvalidRequirement, Requirement  # generated JSON needs only the standard library

    def normalised(line: str) -> str | None:
        if re.match(r"[-./]|[\w+]+://", line):  # an option, a path or a URL
            return None
        try:
            return str(Requirement(re.sub(r" +(--hash.*|\\)$", "", line)))
        except InvalidRequirement:
            raise ValueError("a line is no requirement") from None

    found = _read_lines(text, REQUIREMENTS, normalised, _REQUIREMENT)
    return found._replace(entries=()) if "\\\n" in text else found  # a new one would need its hashes


def read_patterns(text: str) -> Reading:
    return _read_lines(text, "patterns", str, _PATTERN)


def _read_lines(text: str, name: str, item_in: Callable[[str], str | None], form: re.Pattern[str]) -> Reading:
    lines = [(start, found, item_in(found[1])) for start, line in lines_of(text) if (found := form.match(line))]
    spans = [span_of(found, 1, start) for start, found, item in lines if item]
    others = ("lines", repr([found[1] for _, found, item in lines if not item]))
    values = {name: [item for _, _, item in lines if item], REST: others}
    return Reading(values, [line_list(text, name, spans)] if spans else [])
