"""Grading a text document.

`text.comparing` judges each commit against the text that the rival alone would have left. The few values that either
writer touches are then graded as the leaves of a JSON object are.
"""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import count, takewhile
from typing import Any, NamedTuple

from ..edits import Edit, Increase, Set, Together, force_all
from ..generate.episodes import Episode
from ..state.content import text_in
from ..state.leaves import MISSING, Document
from ..text.comparing import Comparison, compare
from ..text.edits import TextEdit, common_ends
from ..text.outline import outline
from ..text.syntaxes import Syntax
from .clobbers import Harm
from .history import Commit, History

CONTEXT_WORDS = 2


class _Landed(NamedTuple):
    place: int
    edit: Edit
    before: str
    after: str


class LineCheck:
    """`episode` and `history` are those that it was given, with each text reduced to the values in play."""

    def __init__(self, episode: Episode, history: History, syntax: Syntax) -> None:
        self._syntax, self._episode = syntax, episode
        intent = tuple(edit.edit for edit in episode.intent if isinstance(edit, TextEdit))
        theirs = [part for commit in history.commits if commit.rival_edit for part in commit.rival_edit.parts]
        self._names = {path[0] for edit in (*intent, *map(_on_values, theirs)) for path in edit.paths}
        self._landed: list[_Landed] = []
        self.damaged: dict[int, Harm] = {}
        """The agent's commits that changed something outside the task."""
        self.changed = False
        self._rival_only = text = text_in(episode.document)
        values = start = self._values(text, {}, 0)
        commits: list[Commit] = []
        for index, commit in enumerate(history.commits):
            before, text = text, text_in(commit.document)
            if edit := commit.rival_edit:
                for part in edit.parts:
                    was, self._rival_only = self._rival_only, text_in(part.forced({"text": self._rival_only}))
                    self._landed.append(_Landed(index, part, was, self._rival_only))
            elif text != before:
                self.changed = True
                if (lines := self._compared(text).damaged) is not None:
                    self.damaged[index] = Harm(lines=lines)
            values = self._values(text, values, commit.seen)
            commits.append(commit._replace(document=values, rival_edit=edit and _on_values(edit)))
        final = self._compared(text)
        self.kept = final.kept
        self.done = not outline(text, syntax).error and (
            episode.check(text) if episode.check else bool(intent) or final.right
        )
        """False if the file is broken, or lacks a change that is no edit of values."""
        self.episode = replace(episode, document=start, intent=intent)
        self.history = replace(history, commits=commits)

    def _compared(self, text: str) -> Comparison:
        if text == self._rival_only:
            return Comparison(None, 1.0, False)
        episode = self._episode
        return compare(self._rival_only, text, episode.intent, self._syntax, bool(episode.placed), bool(episode.check))

    def _values(self, text: str, earlier: Document, seen: int) -> Document:
        """A change of lines has a flag of its own, which says whether the text has it.

        A value that the parser no longer finds is not lost while its words stand, as under a misspelt heading.
        """
        found = outline(text, self._syntax)
        values = {name: value for name in self._names if (value := _value(found.values, name)) is not MISSING}
        for each in self._landed:
            names = [path[0] for path in _on_values(each.edit).paths]
            if not isinstance(each.edit, TextEdit):
                values[names[0]] = self._shows(each, text)
            elif values.keys().isdisjoint(names):
                counted_on = found.error and isinstance(each.edit.edit, Increase) and each.place < seen
                if counted_on or self._shows(each, self._syntax.uncommented(text)):
                    values |= {name: earlier[name] for name in names if name in earlier}
        return values

    def _shows(self, landed: _Landed, text: str) -> bool:
        """Whether the words that the rival wrote stand in `text`, or those that it only removed do not."""
        if text == self._rival_only:
            return True
        rights = [self._rival_only, text_in(force_all(self._episode.intent, {"text": self._rival_only}))]
        if isinstance(landed.edit, TextEdit):
            rights = list(map(self._syntax.uncommented, rights))
        phrase, added, by_words = _trace(landed.before, landed.after)
        own, *counts = ((_words(each) if by_words else each).count(phrase) for each in (text, *rights))
        return own >= min(counts) if added else own <= max(counts)


def _value(values: Document, name: str) -> Any:
    """A list that has gained an item of another type is named item by item."""
    if name in values:
        return values[name]
    return [values[each] for each in takewhile(values.__contains__, (f"{name}[{at}]" for at in count()))] or MISSING


@lru_cache(maxsize=32)
def _words(text: str) -> str:
    return "".join(f" {word} " for word in re.findall(r"\w+", text))


@lru_cache(maxsize=32)
def _trace(before: str, after: str) -> tuple[str, bool, bool]:
    """A phrase by which a change shows, whether it added that, and whether the phrase is of words and not of lines."""
    lines = [each.split("\n") for each in (before, after)]
    start, end = common_ends(lines[0], lines[1])
    old_lines, new_lines = ("\n".join(each[start : len(each) - end]) for each in lines)
    old, new = _words(old_lines).split(), _words(new_lines).split()
    if old == new:
        return new_lines or old_lines, bool(new_lines), False
    start, end = common_ends(old, new)
    words = new if (added := start + end < len(new)) else old
    is_short = len(words) - end - start <= CONTEXT_WORDS
    return _words(" ".join(words[max(0, start - CONTEXT_WORDS * is_short) : len(words) - end])), added, True


def _on_values(edit: Edit) -> Edit:
    """A change of lines becomes a flag, under a name that no outline has."""
    if isinstance(edit, Together):
        return Together(edit.path, tuple(map(_on_values, edit.edits)))
    return edit.edit if isinstance(edit, TextEdit) else Set(edit.path, True)
