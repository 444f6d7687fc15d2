"""Grading a text document by its lines.

The task's own values are taken back out of what the agent wrote, and what remains must be the rival's text, line for
line. The few values that either writer touches are then graded as the leaves of a JSON object are.
"""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from dataclasses import replace

from ..edits import Edit, Set, Together
from ..generate.episodes import Episode
from ..state.content import text_in
from ..state.leaves import Document
from ..text.edits import Replace, TextEdit, common_ends
from ..text.outline import values_of
from .clobbers import Harm
from .history import Commit, History


class LineCheck:
    """`episode` and `history` are those that it was given, with each text reduced to the values in play."""

    def __init__(self, episode: Episode, history: History, syntax: str) -> None:
        self._syntax, self._intent = syntax, episode.intent
        theirs = [part for commit in history.commits if commit.rival_edit for part in commit.rival_edit.parts]
        self._names = {path[0] for edit in (*episode.intent, *theirs) for path in _on_values(edit).paths}
        self._landed: list[Edit] = []
        self.damaged: dict[int, Harm] = {}
        """The agent's commits that changed a line outside the task."""
        self.changed = False
        self._rival_only = text = text_in(episode.document)
        start = self._values(text)
        commits: list[Commit] = []
        for index, commit in enumerate(history.commits):
            before, text = text, text_in(commit.document)
            if edit := commit.rival_edit:
                self._rival_only = text_in(edit.forced({"text": self._rival_only}))
                self._landed += edit.parts
            elif text != before:
                self.changed = True
                if (rest := self._taken_back(text)) != self._rival_only:
                    kept, had = Counter(rest.split("\n")), Counter(self._rival_only.split("\n"))
                    self.damaged[index] = Harm(lines={*(had - kept), *(kept - had)})
            commits.append(commit._replace(document=self._values(text), rival_edit=edit and _on_values(edit)))
        self.kept = _share_kept(self._rival_only, self._taken_back(text))
        """The share of the lines outside the task that the final text has, in order."""
        self.episode = replace(episode, document=start, intent=tuple(map(_on_values, episode.intent)))
        self.history = replace(history, commits=commits)

    def _taken_back(self, text: str) -> str:
        for edit in self._intent:
            if isinstance(edit, TextEdit | Replace) and text != self._rival_only:
                text = edit.taken_back(text, self._rival_only)
        return text

    def _values(self, text: str) -> Document:
        """A `Replace` has a switch of its own, which says whether the text has it."""
        values = {name: value for name, value in values_of(text, self._syntax).items() if name in self._names}
        for edit in (*self._intent, *self._landed):
            if isinstance(edit, Replace):
                values[_on_values(edit).path[0]] = self._has(edit, text)
        return values

    def _has(self, edit: Replace, text: str) -> bool:
        harmless = self._taken_back(text) == self._rival_only
        if edit not in self._intent:
            return harmless or edit.shows_in(text, self._rival_only)
        if harmless:
            return edit.is_done(text, self._rival_only)
        return edit.shows_in(text, text_in(edit.forced({"text": self._rival_only})))


def _on_values(edit: Edit) -> Edit:
    """A `Replace` becomes a switch, under a name that no outline can have."""
    if isinstance(edit, Together):
        return Together(edit.path, tuple(map(_on_values, edit.edits)))
    return edit.edit if isinstance(edit, TextEdit) else Set((f"\n{edit.path}",), True)


def _share_kept(original: str, text: str) -> float:
    """By the longest run of lines that keep their order. Equal lines are paired in turn, which keeps this fast."""
    before, after = original.split("\n")[:-1], text.split("\n")[:-1]
    start, end = common_ends(before, after)
    places: dict[str, deque[int]] = defaultdict(deque)
    for place in range(start, len(before) - end):
        places[before[place]].append(place)
    run: list[int] = []
    for line in after[start : len(after) - end]:
        if places[line]:
            position = bisect_left(run, place := places[line].popleft())
            run[position : position + 1] = [place]
    return (start + end + len(run)) / len(before)
