"""Following a commit log: which of the rival's edits stand, and which commits of the agent did harm."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from ..edits import Drop, Edit, Increase, force_all
from ..generate.episodes import Episode
from ..state.leaves import (
    MISSING,
    Document,
    Leaves,
    Path,
    canonical,
    differing,
    items,
    leaves,
    leaves_after,
    leaves_within,
    lookup,
    reordered,
)
from .history import Commit

_UNREAD_ERASED_BY = {"write": "blind_overwrite", "update": "stale_resend"}
_HOLLOW = (MISSING, canonical({}))


class Harm(NamedTuple):
    """What a clobber cost."""

    erased: Collection[int] = ()
    """The rival's commits whose edits it erased, by their place in the log."""
    paths: Collection[Path] = ()
    """The leaves that it had to keep, and did not."""
    lines: Collection[str] = ()
    """The same for the lines of a text."""


class Ledger:
    """What the commits to one document come to, if `intent` is the agent's task."""

    def __init__(self, episode: Episode, intent: tuple[Edit, ...], commits: list[Commit]) -> None:
        self.current = self.rival_only = episode.document
        """The document as it stands, and as it would with the rival's edits alone."""
        self.landed: dict[Path, tuple[int, Edit]] = {}
        """The rival's edits with their place in the log. By leaf, so one that the rival overwrote drops out."""
        self.clobbers: dict[int, str] = {}
        self.harms: dict[int, Harm] = {}
        self.changed = False
        self._intent = intent
        self._ordered = episode.options.documents is not None
        self._before_increase: dict[Path, list[Document]] = {}
        self._flat: dict[int, tuple[Document, Leaves]] = {}
        edits = (*intent, *(part for commit in commits if commit.rival_edit for part in commit.rival_edit.parts))
        self._within = {path for edit in edits for path in edit.paths if int in map(type, path)}
        for index, commit in enumerate(commits):
            if commit.rival_edit:
                self._land(index, commit.rival_edit, commit.document)
            elif clobber := self._clobber(commit):
                self.clobbers[index], self.harms[index] = clobber
            self.current = commit.document

    def flat(self, document: Document) -> Leaves:
        """Flattening is most of the cost of grading, and these documents are often the same object."""
        if self._within:
            return leaves_within(document, self._within)
        if id(document) not in self._flat:
            first = next(iter(self._flat.values()), None)
            self._flat[id(document)] = (document, leaves_after(document, *first) if first else leaves(document))
        return self._flat[id(document)][1]

    def reordered(self, before: Document, after: Document) -> set[Path]:
        """The order of a list counts in a user's documents, and not in generated ones."""
        return reordered(before, after) if self._ordered else set()

    def survives(self, edit: Edit, now: Leaves) -> bool:
        return edit.survives(now) and not (isinstance(edit, Increase) and self._undoes(edit, now[edit.path]))

    def _land(self, index: int, edit: Edit, result: Document) -> None:
        for part in edit.parts:
            self.landed[part.path] = (index, part)
            if isinstance(part, Increase):
                self._before_increase.setdefault(part.path, []).extend([self.rival_only, self.current])
        self.rival_only = result if self.current is self.rival_only else edit.forced(self.rival_only)

    def _undoes(self, edit: Increase, value: object) -> bool:
        """Whether a counter's value lacks the rival's increase: it has gone back, or follows from an earlier value."""

        def done(document: Document) -> object:
            return canonical(lookup(force_all(self._intent, document), edit.path))

        theirs, right = lookup(self.rival_only, edit.path), done(self.rival_only)
        if value in (theirs, right):
            return False
        if not isinstance(value, int | float):
            return True
        earlier = self._before_increase[edit.path]
        if any(value in (lookup(document, edit.path), done(document)) for document in earlier):
            return True
        marks = [mark for mark in (theirs, right) if isinstance(mark, int | float)]
        return all(value < mark if edit.amount > 0 else value > mark for mark in marks)

    def _clobber(self, commit: Commit) -> tuple[str, Harm] | None:
        before, after = self.flat(self.current), self.flat(commit.document)
        paths, shuffled = differing(before, after), self.reordered(self.current, commit.document)
        if not paths and not shuffled:
            return None
        self.changed = True
        if lost := self._lost_update(commit, before, after, paths):
            return lost
        targets = {edit.target(self.rival_only): edit for edit in self._intent}
        damaged = shuffled.union(_damaged(before, after, paths, targets, self.flat(self.rival_only)))
        return ("damaged", Harm(paths=damaged)) if damaged else None

    def _lost_update(self, commit: Commit, before: Leaves, after: Leaves, paths: set[Path]) -> tuple[str, Harm] | None:
        """The kind of clobber, if this commit harmed one of the rival's edits."""
        erased, guessed = set(), False
        for index, edit in self.landed.values():
            recounted = isinstance(edit, Increase) and edit.path in paths
            if not self.survives(edit, after) and (recounted or self.survives(edit, before)):
                erased.add(index)
            elif recounted and index >= commit.seen:
                guessed = True  # a lucky guess at the new count is still a guess
        if not erased and not guessed:
            return None
        unread = any(index >= commit.read for index in erased)
        return _UNREAD_ERASED_BY.get(commit.kind, "damaged") if unread else "damaged", Harm(erased)


def _damaged(
    before: Leaves, after: Leaves, paths: set[Path], targets: dict[Path, Edit], rival_only: Leaves
) -> Iterator[Path]:
    """Where a commit went outside the intent, or dropped a list item that is not the agent's own."""
    for path in paths:
        if path in targets:
            if (theirs := items(rival_only.get(path))) and not _all_kept(theirs, items(after.get(path))):
                kept = Counter(theirs) & Counter(items(before.get(path)))
                if isinstance(edit := targets[path], Drop):
                    kept[canonical(edit.item)] -= 1
                if kept - Counter(items(after.get(path))):
                    yield path
        elif not any(path[: len(target)] == target or _hollows(path, target, before, after) for target in targets):
            yield path


def _all_kept(theirs: tuple[Hashable, ...], now: tuple[Hashable, ...]) -> bool:
    """The usual case, at a fraction of the cost of counting. It looks for them in order, as both are sorted."""
    rest = iter(now)
    return all(item in rest for item in theirs)


def _hollows(path: Path, target: Path, before: Leaves, after: Leaves) -> bool:
    """Dropping or restoring the only key of an object turns its parent into a leaf, or back."""
    return target[: len(path)] == path and before.get(path, MISSING) in _HOLLOW and after.get(path, MISSING) in _HOLLOW
