"""Whether a change of the rival's still shows in an agent's text."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

from .edits import common_ends
from .entries import REST
from .outline import outline
from .syntaxes import Syntax

CONTEXT_WORDS = 2
_PLACE_IN_A_LIST = re.compile(r"\[\d+\]|\n\d+$")


class Trace(NamedTuple):
    """The rival turned `before` into `after`. `rights` have all its edits, with and without the task."""

    before: str
    after: str
    rights: tuple[str, ...]
    syntax: Syntax

    def shows_in(self, text: str) -> bool:
        """It does if its lines stand, whatever has become of those around them, or if the text means what it wrote."""
        if self.lines_stand_in(text):
            return True
        facts = partial(_facts, syntax=self.syntax)
        had, has = facts(self.before), facts(self.after)
        added = has - had
        if outline(text, self.syntax).error or any(added - facts(right) for right in self.rights):  # the task's own too
            return self._words_stand_in(text)
        was, made, now, *rights = (
            outline(each, self.syntax).values for each in (self.before, self.after, text, *self.rights)
        )
        if had != has and not self._stands(facts, text):
            return False
        if was == made:  # a comment, or layout
            return self._words_stand_in(text)
        rest = now.get(REST)
        return (
            was.get(REST) == made.get(REST)
            or any(rest == each.get(REST) for each in rights)
            or self._words_stand_in(text)
        )

    def lines_stand_in(self, text: str) -> bool:
        """A line that the task changes too proves nothing by its absence from the right result."""
        return self._stands(_lines, text, least=1)

    def _stands(self, count: Callable[[str], Counter[Any]], text: str, least: int = 0) -> bool:
        """Whether `text` has all that the rival added. If that is nothing, whether it lacks what the rival removed."""
        was, made, now, *rights = map(count, (self.before, self.after, text, *self.rights))
        if added := made - was:
            return all(now[each] >= max(least, min(right[each] for right in rights)) for each in added)
        return all(now[each] <= max(right[each] for right in rights) for each in was - made)

    def _words_stand_in(self, text: str) -> bool:
        in_code = self.syntax.uncommented(self.before).split() != self.syntax.uncommented(self.after).split()
        before, after, text, *rights = (
            self.syntax.uncommented(each) if in_code else each for each in (self.before, self.after, text, *self.rights)
        )
        if not (found := _phrase(before, after)):
            return False
        own, *counts = (_words(each).count(found[0]) for each in (text, *rights))
        return own >= min(counts) if found[1] else own <= max(counts)


def _lines(text: str) -> Counter[str]:
    return Counter(text.split("\n"))


def _facts(text: str, syntax: Syntax) -> Counter[Hashable]:
    """Each value under its name, and each item under its list's. A place in a list does not count, as it may shift."""
    named = (
        (_PLACE_IN_A_LIST.sub("", name), value) for name, value in outline(text, syntax).values.items() if name != REST
    )
    return Counter(
        (name, repr(each)) for name, value in named for each in (value if isinstance(value, list) else [value])
    )


def _words(text: str) -> str:
    return "".join(f" {word} " for word in re.findall(r"\w+", text))


def _phrase(before: str, after: str) -> tuple[str, bool] | None:
    """The words by which a change shows, and whether it added them. A few get those ahead of them on their line."""
    lines = [each.split("\n") for each in (before, after)]
    start, end = common_ends(lines[0], lines[1])
    old, new = (_words("\n".join(each[start : len(each) - end])).split() for each in lines)
    if old == new:
        return None
    start, end = common_ends(old, new)
    words = new if (added := start + end < len(new)) else old
    is_short = len(words) - end - start <= CONTEXT_WORDS
    return _words(" ".join(words[max(0, start - CONTEXT_WORDS * is_short) : len(words) - end])), added
