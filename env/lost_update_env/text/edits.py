"""Edits of a text document, and how to take one back out of what an agent wrote."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..edits import Edit
from ..state.content import text_in
from ..state.leaves import Document
from .outline import outline, patched, spliced, values_of

_ITEM = re.compile(r"""(\s*+[-*+] )|(\s*+["'])[^"']*+["'],""")


@dataclass(frozen=True, slots=True)
class TextEdit(Edit):
    """An edit of the text's outline. Its path is one name."""

    edit: Edit
    syntax: str

    def forced(self, document: Document) -> Document:
        text = text_in(document)
        return {"text": patched(text, self.syntax, self.edit.forced(values_of(text, self.syntax)))}

    def taken_back(self, text: str, original: str) -> str:
        """`text` with the task's own value, whatever it is now, as it stands in `original`."""
        [name] = self.edit.target(values_of(original, self.syntax))
        now, was = outline(text, self.syntax).get(name), outline(original, self.syntax).get(name)
        if not (now and was):
            return text
        written = iter([item.of(text) for item in now.items])
        if not all(item.of(original) in written for item in was.items):  # in order
            return text
        return spliced(text, [(now.span, was.span.of(original))])


@dataclass(frozen=True, slots=True)
class Replace(Edit):
    """Whole lines in the place of others, for a change that the outline cannot express. With no `old`, at the end."""

    old: str
    new: str

    def forced(self, document: Document) -> Document:
        text = text_in(document)
        return {"text": f"\n{text}".replace(f"\n{self.old}", f"\n{self.new}", 1)[1:] if self.old else text + self.new}

    def is_done(self, text: str, original: str) -> bool:
        """Whether `text` is `original` with this edit. A new list item may stand anywhere among those beside it."""
        done = text_in(self.forced({"text": original}))
        before, after, mine = (each.split("\n") for each in (original, done, text))
        start, end = common_ends(before, after)
        item = after[start : len(after) - end]
        if (
            text == done
            or len(mine) != len(after)
            or start + end < len(before)
            or not (item and (lead := _lead(item[0])))
        ):
            return text == done

        def goes_on(line: str) -> bool:
            return len(line) - len(line.lstrip()) >= len(lead) or line.lstrip().startswith(("#", "//"))

        shared, shared_end = common_ends(before, mine, overlapping=True)
        first = max(len(before) - shared_end, shared - len(item))
        return any(
            mine[place : place + len(item)] == item
            and not before[place][: len(lead)].isspace()
            and all(_lead(line) == lead or goes_on(line) for line in before[min(place, start) : max(place, start)])
            for place in range(first, min(shared, len(before) - 1) + 1)
        )

    def taken_back(self, text: str, original: str) -> str:
        """`original` if `text` differs from it only in the task's own lines."""
        before, after = original.split("\n"), text_in(self.forced({"text": original})).split("\n")
        (start, end), (kept_start, kept_end) = common_ends(before, after), common_ends(before, text.split("\n"), True)
        own = kept_start >= start and kept_end >= end and text.count("\n") + 1 >= start + end
        return original if own or self.is_done(text, original) else text

    def shows_in(self, text: str, done: str) -> bool:
        """Whether `text` has the lines that this adds, and lacks those that it takes out, as `done` does."""
        old, new, now, right = (Counter(each.split("\n")) for each in (self.old, self.new, text, done))
        return all(now[line] >= right[line] for line in new - old) and all(
            now[line] <= right[line] for line in old - new
        )


def differing_lines(text: str, wanted: str) -> tuple[str, str]:
    """The whole lines that differ, on each side, with enough of those around them to occur only once in `text`."""
    before, after = text.split("\n")[:-1], wanted.split("\n")[:-1]
    start, end = common_ends(before, after)
    context = 0
    while True:
        first, kept = max(0, start - context), max(0, end - max(0, context - start))
        old, new = ("".join(f"{line}\n" for line in lines[first : len(lines) - kept]) for lines in (before, after))
        if old and text.find(old) == text.rfind(old):
            return old, new
        context = 2 * context or 1


def _lead(line: str) -> str | None:
    """What starts a list item on this line: a bullet, or the quote of a string that a comma follows."""
    found = _ITEM.match(line)
    return found and (found[1] or found[2])


def common_ends(first: Sequence[object], second: Sequence[object], overlapping: bool = False) -> tuple[int, int]:
    """How many lines the two share at their start, and then at their end."""
    most = min(len(first), len(second))
    start = next((number for number in range(most) if first[number] != second[number]), most)
    most -= 0 if overlapping else start
    return start, next((number for number in range(most) if first[-1 - number] != second[-1 - number]), most)
