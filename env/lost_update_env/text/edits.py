"""Edits of a text document."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..edits import Edit
from ..state.content import text_in
from ..state.leaves import Document
from .entries import Span
from .outline import outline, patched, spliced
from .syntaxes import Syntax

_CONTEXTS = (1 << 20, 1000, 200, 40, 10, 0)
_FRAMED = "\x02{}\x03"
"""So that the edges of a text are context too."""


@dataclass(frozen=True, slots=True)
class TextEdit(Edit):
    """An edit of the text's outline. Its path is one name."""

    edit: Edit
    syntax: Syntax

    def forced(self, document: Document) -> Document:
        text = text_in(document)
        return {"text": patched(text, self.syntax, self.edit.forced(outline(text, self.syntax).values))}


class Splice(NamedTuple):
    """`new` in the place of a span of `original`. As a patch does, it finds that place again after other changes."""

    original: str
    span: Span
    new: str

    @classmethod
    def between(cls, original: str, after: str) -> "Splice":
        """The smallest that gives `after`. Lines that are only added or only dropped stay whole."""
        lines = [[f"{line}\n" for line in each.split("\n")[:-1]] for each in (original, after)]
        start, end = common_ends(lines[0], lines[1])
        old, new = ("".join(each[start : len(each) - end]) for each in lines)
        first = len("".join(lines[0][:start]))
        start, end = common_ends(old, new)
        return cls(original, Span(first + start, first + len(old) - end), new[start : len(new) - end])

    @property
    def adds_lines(self) -> bool:
        starts_a_line = f"\n{self.original}"[self.span.start] == "\n"
        return self.span.start == self.span.stop and starts_a_line and self.new.endswith("\n")

    def places(self, text: str) -> list[int]:
        """Where it starts in `text`, the likeliest first. New lines have two if others now stand there."""
        if text == self.original:
            return [self.span.start]
        sides = (False, True) if self.adds_lines else (True, False)
        places = [place for ahead in sides if (place := self._place(_FRAMED.format(text), ahead)) is not None]
        return places if self.adds_lines else places[:1]

    def _place(self, text: str, ahead: bool) -> int | None:
        """By as much as still matches of what stood ahead of it, or behind it."""
        original, start, stop = _FRAMED.format(self.original), self.span.start + 1, self.span.stop + 1
        for width in _CONTEXTS:
            first = max(0, start - width) if ahead else start
            piece = original[first : stop if ahead else stop + width]
            if piece and _is_once(piece, text) and _is_once(piece, original):
                return text.index(piece) + start - first - 1
        return None

    def at(self, place: int, text: str) -> str:
        return spliced(text, [(Span(place, place + self.span.stop - self.span.start), self.new)])


@dataclass(frozen=True, slots=True)
class Replace(Edit):
    """A change that the outline cannot express. Any one of `splices` is right, and it makes the first."""

    splices: tuple[Splice, ...] = field(repr=False)

    @classmethod
    def of(cls, *splices: Splice) -> "Replace":
        return cls((f"\n{splices[0].span} {splices[0].new}",), splices)

    def forced(self, document: Document) -> Document:
        text, splice = text_in(document), self.splices[0]
        return {"text": next((splice.at(place, text) for place in splice.places(text)), text)}


def _is_once(piece: str, text: str) -> bool:
    return 0 <= text.find(piece) == text.rfind(piece)


def differing_lines(text: str, wanted: str, loosely: bool = False) -> tuple[str, str]:
    """The whole lines that differ, on each side, with enough of those around them to occur only once in `text`.

    With `loosely`, that holds at any indentation.
    """
    compared = (lambda some: "\n".join(map(str.strip, some.split("\n")))) if loosely else str
    before, after = text.split("\n")[:-1], wanted.split("\n")[:-1]
    start, end = common_ends(before, after)
    context = 0
    while True:
        first, kept = max(0, start - context), max(0, end - max(0, context - start))
        old, new = ("".join(f"{line}\n" for line in lines[first : len(lines) - kept]) for lines in (before, after))
        if old and _is_once(compared(old), compared(text)):
            return old, new
        context = 2 * context or 1


def common_ends(first: Sequence[object], second: Sequence[object], overlapping: bool = False) -> tuple[int, int]:
    """How many lines the two share at their start, and then at their end."""
    most = min(len(first), len(second))
    start = next((number for number in range(most) if first[number] != second[number]), most)
    most -= 0 if overlapping else start
    return start, next((number for number in range(most) if first[-1 - number] != second[-1 - number]), most)
