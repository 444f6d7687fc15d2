"""How a document is read from a tool's content, written back, edited in its file and compared with another."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from ..edits import Append, Edit, Set, Together
from ..state.content import compact, parse_content, parse_text, text_in
from ..state.leaves import Document, differing, leaves, lookup
from .edits import Replace, TextEdit, common_ends
from .outline import outline, restyled
from .syntaxes import Syntax


@dataclass(frozen=True)
class Format:
    """A JSON object, which is graded by its values."""

    def parse(self, content: object) -> Document:
        """What a write's content holds. Raises `Refusal`."""
        return parse_content(content)

    def parse_shown(self, content: str) -> Document:
        """The same for a read's content, which needs no checks."""
        return dict(json.loads(content))

    def render(self, document: Document) -> str:
        return compact(document)

    def values(self, document: Document) -> Document:
        """What the edits of `edits.py` apply to."""
        return document

    def on_document(self, edit: Edit) -> Edit:
        """An edit of the values, as one of the document."""
        return edit

    def apply(self, text: str, edit: Edit) -> str:
        """A file's text after an edit of its document, in the file's own style."""
        return restyled(text, edit.forced(self.parse_shown(text)))

    def changes(self, before: Document, after: Document) -> list[dict[str, Any]]:
        """By leaf. A side on which a leaf does not exist is left out."""
        sides = {"before": (before, leaves(before)), "after": (after, leaves(after))}
        return [
            {"path": list(path)} | {side: lookup(whole, path) for side, (whole, flat) in sides.items() if path in flat}
            for path in sorted(differing(sides["before"][1], sides["after"][1]))
        ]


OBJECT = Format()


@dataclass(frozen=True)
class Text(Format):
    """A text, whose comments and layout count too. The store holds it as `{"text": ...}`."""

    syntax: Syntax

    def parse(self, content: object) -> Document:
        return parse_text(content)

    parse_shown = parse

    def render(self, document: Document) -> str:
        return text_in(document)

    def values(self, document: Document) -> Document:
        return outline(text_in(document), self.syntax).settings

    def on_document(self, edit: Edit) -> Edit:
        if isinstance(edit, Together):
            return Together(edit.path, tuple(map(self.on_document, edit.edits)))
        if isinstance(edit, Set) and isinstance(edit.value, list):  # a rival's, which only ever adds its last item
            edit = Append(edit.path, edit.value[-1])
        return edit if isinstance(edit, Replace) else TextEdit(edit.path, edit, self.syntax)

    def apply(self, text: str, edit: Edit) -> str:
        return text_in(edit.forced({"text": text}))

    def changes(self, before: Document, after: Document) -> list[dict[str, Any]]:
        """The lines that each side has and the other lacks, by their numbers."""
        lines = {"before": text_in(before).split("\n"), "after": text_in(after).split("\n")}
        start, end = common_ends(lines["before"], lines["after"])
        changes = []
        for side, other in (("before", "after"), ("after", "before")):
            left = Counter(lines[other][start : len(lines[other]) - end])
            for number, line in enumerate(lines[side][start : len(lines[side]) - end], start + 1):
                left[line] -= 1
                if left[line] < 0:
                    changes.append({"path": [f"line {number}"], side: line})
        return changes
