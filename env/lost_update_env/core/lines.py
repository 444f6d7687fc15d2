"""Grading a text document.

`text.comparing` judges each commit against the text that the rival alone would have left. The few values that either
writer touches are then graded as the leaves of a JSON object are.
"""

from dataclasses import replace
from itertools import count, takewhile
from typing import Any, NamedTuple

from ..edits import Append, Edit, Increase, Set, Together, force_all
from ..generate.episodes import Episode
from ..state.content import text_in
from ..state.leaves import MISSING, Document
from ..text.comparing import Comparison, compare
from ..text.edits import TextEdit
from ..text.outline import outline
from ..text.syntaxes import Syntax
from ..text.traces import Trace
from .clobbers import Harm
from .history import Commit, History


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
        self._own = {edit.path for edit in intent}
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
            written = {path[0] for part in _on_values(edit).parts for path in part.paths} if edit else set()
            values = self._values(text, {name: values[name] for name in values.keys() - written}, commit.seen)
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

        A value that the parser does not find is not lost while the rival's change shows, as under a misspelt heading.
        """
        found = outline(text, self._syntax)
        values = {name: value for name in self._names if (value := _value(found.values, name)) is not MISSING}
        if text == self._rival_only or text == (
            done := text_in(force_all(self._episode.intent, {"text": self._rival_only}))
        ):
            return values | {each.edit.path[0]: True for each in self._landed if not isinstance(each.edit, TextEdit)}
        for each in {landed.edit.path: landed for landed in self._landed}.values():
            trace = Trace(each.before, each.after, (self._rival_only, done), self._syntax)
            names = [path[0] for path in _on_values(each.edit).paths]
            if not isinstance(each.edit, TextEdit):
                values[names[0]] = trace.shows_in(text)
                continue
            if found.error:
                stands = trace.shows_in(text) or (isinstance(each.edit.edit, Increase) and each.place < seen)
            else:
                shifted = "[" in names[0] and not isinstance(each.edit.edit, Append) and each.edit.path not in self._own
                stands = (shifted or values.keys().isdisjoint(names)) and trace.lines_stand_in(text)
            values |= {name: earlier[name] for name in names if stands and name in earlier}
        return values


def _value(values: Document, name: str) -> Any:
    """A list that has gained an item of another type is named item by item."""
    if name in values:
        return values[name]
    return [values[each] for each in takewhile(values.__contains__, (f"{name}[{at}]" for at in count()))] or MISSING


def _on_values(edit: Edit) -> Edit:
    """A change of lines becomes a flag, under a name that no outline has."""
    if isinstance(edit, Together):
        return Together(edit.path, tuple(map(_on_values, edit.edits)))
    return edit.edit if isinstance(edit, TextEdit) else Set(edit.path, True)
