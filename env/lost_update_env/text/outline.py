"""The outline of a text: its settings and lists by name, and the text with some of them changed.

An outline only has to find what can be a task. Whatever it misses is still protected, as lines.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from ..state.content import compact
from ..state.leaves import Document, canonical
from . import assignments, json_text, markdown_text, yaml_text
from .entries import MAX_NAME, Entry, Span, literal

SCANNERS: dict[str, Callable[[str], Iterator[Entry]]] = {
    "json": partial(json_text.scan, comments=False),
    "jsonc": partial(json_text.scan, comments=True),
    "yaml": yaml_text.scan,
    "markdown": markdown_text.scan,
    "ini": partial(assignments.scan, bare=True),
    "toml": partial(assignments.scan, bare=False),
}
_BARE_STRINGS = ("yaml", "ini")


@lru_cache(maxsize=16)
def outline(text: str, syntax: str) -> dict[str, Entry]:
    """A name that occurs twice is left out, since an instruction could not tell the two apart."""
    entries = list(SCANNERS[syntax](text))
    counts = Counter(entry.name for entry in entries)
    return {entry.name: entry for entry in entries if counts[entry.name] == 1 and len(entry.name) <= MAX_NAME}


def values_of(text: str, syntax: str) -> Document:
    """A flat document, to which the edits of `edits.py` apply."""
    return {name: entry.value for name, entry in outline(text, syntax).items()}


def spliced(text: str, changes: list[tuple[Span, str]]) -> str:
    for span, new in sorted(changes, reverse=True):
        text = text[: span.start] + new + text[span.stop :]
    return text


def patched(text: str, syntax: str, values: Document) -> str:
    """The text with these values, as far as that takes new values, new items or one new name, and in its own style."""
    entries, changes = outline(text, syntax), []
    for name, entry in entries.items():
        if name in values and canonical(values[name]) != canonical(entry.value):
            changes.append(_change(text, syntax, entry, values[name]))
    gone, new = entries.keys() - values.keys(), values.keys() - entries.keys()
    if len(gone) == len(new) == 1:
        old = entries[gone.pop()]
        changes.append((old.key, new.pop()[len(old.name) - len(old.key.of(text)) :]))
    return spliced(text, changes)


def restyled(text: str, document: Document) -> str:
    """JSON text for `document`: `text` with the fewest changes, or else written anew with its indentation."""
    indent = re.search(r"^[ \t]+", text, re.MULTILINE)
    anew = json.dumps(document, indent=indent[0][:8] if indent else 2, ensure_ascii=False) + "\n"
    changed = patched(text, "json", values_of(anew, "json"))
    with suppress(ValueError):
        if compact(json_text.parse_json(changed)) == compact(document):
            return changed
    return anew


def _change(text: str, syntax: str, entry: Entry, value: Any) -> tuple[Span, str]:
    if not (isinstance(entry.value, list) and isinstance(value, list)):
        return entry.span, _spelt(value, entry.span.of(text), syntax)
    left = Counter(entry.value)
    last = entry.items[-1] if entry.items else Span(entry.span.stop - 1, entry.span.stop - 1)
    added = []
    for item in value:
        left[str(item)] -= 1
        if left[str(item)] < 0:
            added.append(_spelt(item, last.of(text), syntax))
    return Span(last.stop, last.stop), entry.separator + (entry.separator or ", ").join(added) if added else ""


def _spelt(value: Any, model: str, syntax: str) -> str:
    """Quoted as `model` is, where that reads back as the same value."""
    if type(value) is str and not model.startswith('"'):
        written = f"'{value}'" if model.startswith("'") else value
        if syntax == "markdown" or (literal(written, syntax in _BARE_STRINGS) == value and "," not in written):
            return written
    return json.dumps(value, ensure_ascii=False)
