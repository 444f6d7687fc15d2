"""The outline of a text: its settings and lists by name, and the text with some of them changed.

The format's parser has the last word. An outline only has to find what can be a task, and a change stands only if the
parser reads the result as intended.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from ..state.leaves import Document
from .entries import MAX_NAME, Entry, Span, by_name, flattened
from .json_text import parse_json
from .syntaxes import JSON, Syntax

_BOOLEANS = [(no, yes) for pair in ("false true", "no yes", "off on") for no, yes in (
    case(pair).split() for case in (str.lower, str.title, str.upper))]  # fmt: skip
_BARE, _SINGLE, _DOUBLE = "", "'", '"'


class Outline:
    def __init__(self, text: str, syntax: Syntax) -> None:
        self._text = text
        self.error: str | None = None
        """Why the parser refuses the text, which then means nothing."""
        try:
            self.values, self._found = syntax.read(text)
        except (ValueError, RecursionError) as error:
            self.values, self._found, self.error = {}, (), str(error)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """A name that occurs twice is left out, since an instruction could not tell the two apart."""
        found = list(self._found)
        counts = Counter(entry.name for entry in found)
        return {entry.name: entry for entry in found if counts[entry.name] == 1 and self._is_offered(entry)}

    @cached_property
    def settings(self) -> Document:
        """The values that have an entry: a flat document, to which the edits of `edits.py` apply."""
        return {name: self.values[name] for name in self.entries}

    def _is_offered(self, entry: Entry) -> bool:
        value = self.values.get(entry.name)
        if len(entry.name) > MAX_NAME or f"{entry.name}\n1" in self.values or type(value) not in (str, int, bool, list):
            return False
        if isinstance(value, list):
            return bool(entry.separator) and len(entry.items) == len(value)
        written = entry.span.of(self._text)
        return not entry.separator and "\n" not in written and (type(value) is not int or written == str(value))


outline = lru_cache(maxsize=32)(Outline)


def differing_names(first: Document, second: Document) -> set[str]:
    """Python's == alone would take true for 1."""
    return {
        name
        for name in first.keys() | second.keys()
        if (one := first.get(name)) != (other := second.get(name)) or type(one) is not type(other)
    }


def spliced(text: str, changes: list[tuple[Span, str]]) -> str:
    for span, new in sorted(changes, key=lambda change: change[0])[::-1]:
        text = text[: span.start] + new + text[span.stop :]
    return text


def patched(text: str, syntax: Syntax, values: Document) -> str:
    """The text with these values, in its own style. That can take new values, new items or one new name.

    If the parser reads no spelling as these values, the text comes back as it was.
    """
    was = outline(text, syntax)
    names = differing_names(was.values, values)
    old, new = names & was.entries.keys(), names - was.values.keys()
    if old | new != names:
        return text
    for quote in (None, _DOUBLE, _SINGLE, _BARE):
        changes = [each for name in old & values.keys() for each in _changes(text, was, name, values[name], quote)]
        if len(gone := old - values.keys()) == len(new) == 1:
            entry = was.entries[min(gone)]
            changes.append((entry.key, min(new)[len(entry.name) - len(entry.key.of(text)) :]))
        if not differing_names(outline(changed := spliced(text, changes), syntax).values, values):
            return changed
    return text


def restyled(text: str, document: Document) -> str:
    """JSON text for `document`: `text` with the fewest changes, or else written anew with its indentation."""
    changed = patched(text, JSON, by_name(flattened(document)))
    with suppress(ValueError):
        if json.dumps(parse_json(changed)) == json.dumps(document):
            return changed
    indent = re.search(r"^[ \t]+", text, re.MULTILINE)
    return json.dumps(document, indent=indent[0][:8] if indent else 2, ensure_ascii=False) + "\n"


def _changes(text: str, was: Outline, name: str, value: Any, quote: str | None) -> Iterator[tuple[Span, str]]:
    entry, old = was.entries[name], was.values[name]
    if not (isinstance(old, list) and isinstance(value, list)):
        yield entry.span, _spelt(value, entry.span.of(text), quote)
        return
    kept, last = 0, []
    for item in value:
        if kept < len(old) and item == old[kept]:
            kept += 1
            continue
        written = _spelt(item, entry.items[-1].of(text) if old else _DOUBLE, quote)
        if kept < len(old):
            yield Span(entry.items[kept].start, entry.items[kept].start), written + entry.separator
        else:
            last.append(written)
    if last:
        yield from _at_the_end(text, entry, entry.separator.join(last))


def _at_the_end(text: str, entry: Entry, written: str) -> Iterator[tuple[Span, str]]:
    """A comment after the last item stays with that item."""
    stop = entry.items[-1].stop if entry.items else entry.span.stop - 1
    end = Span(stop, stop).lines(text).stop - 1
    if not entry.separator.startswith(","):
        yield Span(end, end), entry.separator + written
    elif "\n" not in entry.separator or end >= entry.span.stop:
        yield Span(stop, stop), entry.separator * bool(entry.items) + written
    elif text[stop:end].lstrip().startswith(","):
        yield Span(end, end), f"{entry.separator[1:]}{written},"
    else:
        yield from [(Span(stop, stop), ","), (Span(end, end), entry.separator[1:] + written)]


def _spelt(value: Any, model: str, quote: str | None) -> str:
    """With no `quote`, in the manner of `model`."""
    if type(value) is bool:
        return next((pair for pair in _BOOLEANS if model in pair), _BOOLEANS[0])[value]
    if quote is None:
        quote = model[:1] if model[:1] in (_SINGLE, _DOUBLE) else _BARE
    return (
        f"{quote}{value}{quote}" if type(value) is str and quote != _DOUBLE else json.dumps(value, ensure_ascii=False)
    )
