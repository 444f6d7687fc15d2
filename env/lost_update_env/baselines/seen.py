"""What an agent knows of the shared document from its calls and their results, and from nothing else."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..calls import Result
from ..edits import Edit, force_all
from ..generate.episodes import Episode
from ..state.content import Refusal, clean_text, text_in
from ..state.leaves import MISSING, Document, same
from ..text.edits import Replace, Splice
from ..text.formats import Text

Endings = Callable[[Document], Iterable[tuple[Edit, ...]]]
"""The right edits of a document, with the one to make first."""


class Change(NamedTuple):
    before: Document
    after: Document


class Seen:
    """A scenario whose tools tell more, or less, overrides `add`, `read`, `stat` or `wrote`."""

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self.text = ""
        self.copy: Document = {}
        """The document as it was last read or written."""
        self.revision = ""
        self.fresh = False
        """Whether `copy` was read, and nothing since speaks against it."""
        self.refused = self.gone = False
        """Whether a write failed since the last read, and whether there is no such document any more."""
        self.own: list[Change] = []

    def add(self, tool: str, arguments: Sequence[Any], result: Result) -> None:
        """One call, by its default name and with its arguments in their default order."""
        if not arguments or arguments[0] != self.episode.uri:
            return
        self.gone = result.get("status") == 404
        if tool in ("update", "write", "create", "delete", "edit"):
            self.wrote(tool, arguments[1:], result)
        elif result["ok"]:
            (self.read if "content" in result else self.stat)(result)

    def read(self, result: Result) -> None:
        self.text, self.revision = result["content"], result.get("revision", "")
        self.copy, self.fresh, self.refused = self.episode.format.parse_shown(self.text), True, False

    def stat(self, result: Result) -> None:
        self.fresh &= result.get("revision") == self.revision

    def wrote(self, tool: str, arguments: Sequence[Any], result: Result) -> None:
        if "content" in result:  # a conflict may show the document
            self.read(result)
        self.fresh, self.refused = False, not result["ok"]
        if result["ok"] and tool != "delete":
            self.landed(self.text.replace(arguments[0], arguments[1], 1) if tool == "edit" else arguments[0])

    def landed(self, content: Any) -> None:
        text = clean_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        with suppress(Refusal, ValueError, TypeError):  # an edit may fit the document, and break an old copy of it
            after = self.episode.format.parse_shown(text)
            self.own += [Change(self.copy, after)] if self.text else []
            self.copy, self.text = after, text

    @property
    def base(self) -> Document:
        """`copy` with the agent's own changes taken back, so that the task is never done twice."""
        return self._without(self.own, self.copy)

    def is_done(self, endings: Endings | None = None) -> bool:
        """Whether the agent's last write left the task done, by default as the episode's intent has it."""
        if not self.own:
            return False
        base = self._without(self.own[:-1], self.own[-1].before)
        right = endings(base) if endings else [self.episode.intent]
        return any(identical(self.own[-1].after, force_all(ending, base)) for ending in right)

    def _without(self, changes: list[Change], document: Document) -> Document:
        for before, after in reversed(changes):
            if isinstance(self.episode.format, Text):
                document = Replace.of(Splice.between(text_in(after), text_in(before))).forced(document)
            else:
                document = _taken_back(document, before, after)
        return document


def identical(first: Any, second: Any) -> bool:
    """Python's == takes true for 1, and `same` ignores the order of a list."""
    return bool(first == second) and same(first, second)


def _taken_back(now: Any, before: Any, after: Any) -> Any:
    """A three-way merge: `now` without the change from `before` to `after`, and with what others did since."""
    if identical(now, after):
        return before
    kinds = {type(now), type(before), type(after)}
    if kinds == {dict}:
        merged = {key: _taken_back(*(each.get(key, MISSING) for each in (now, before, after))) for key in now | before}
        return {key: value for key, value in merged.items() if value is not MISSING}
    if kinds == {list} and 0 < (kept := len(before)) <= min(len(after), len(now)):  # others add items at the end
        heads = [
            each[0] if each[0] == each[1] else _taken_back(*each) for each in zip(now, before, after, strict=False)
        ]
        return heads + _less(now[kept:], after[kept:])
    if kinds == {list}:
        return _less(now, _less(after, before)) + _less(_less(before, after), _less(now, after))
    if {type(now), type(before)} <= {int, float}:
        return now - (after if type(after) in (int, float) else 0) + before
    return now


def _less(items: list[Any], others: list[Any]) -> list[Any]:
    left = items[::-1]
    for item in others:
        if item in left:
            left.remove(item)
    return left[::-1]
