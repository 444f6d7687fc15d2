"""Following a commit log: which of the rival's edits stand, and which commits of the agent did harm."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

from ..edits import Append, Drop, Edit, Increase, Set, force_all
from ..generate.documents.placing import asks_for_the_end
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
from .effects import count_in, effects
from .history import Commit

LOST_UPDATES = ("blind_overwrite", "stale_resend", "dropped_update")
"""The kinds of clobber that lose an update: unread and unconditionally, unread with a revision, or after reading it."""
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

    def __init__(
        self, episode: Episode, intent: tuple[Edit, ...], commits: list[Commit], ordered: bool = False
    ) -> None:
        self.current = self.rival_only = episode.document
        """The document as it stands, and as it would with the rival's edits alone."""
        self.landed: dict[Path, tuple[int, Edit]] = {}
        """The rival's edits with their place in the log. By leaf, so one that the rival overwrote drops out."""
        self.clobbers: dict[int, str] = {}
        self.harms: dict[int, Harm] = {}
        self.changed = False
        self._intent = intent
        self._episode, self._commits = episode, commits
        self._ordered = ordered or episode.options.documents is not None
        self._theirs: list[tuple[int, Edit, Document]] = []
        """Each of the rival's edits, with its place in the log and what `rival_only` was ahead of it."""
        self._uncounted: set[int] = set()
        """The increases that are lost."""
        self._first_seen: Document | None = None
        """`rival_only`, as far as the agent had seen it when it first made a change."""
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
        """The order of a list counts in texts and in a user's documents, and not in generated JSON."""
        return reordered(before, after) if self._ordered else set()

    def misplaced(self) -> Iterator[Path]:
        """The lists whose new item is not where the instruction put it, among the items that the agent had seen."""
        for edit in self._intent:
            if isinstance(edit, Append) and isinstance(now := lookup(self.current, edit.path), list):
                right = lookup(edit.forced(self.rival_only), edit.path)
                if now == right or edit.item not in now or not isinstance(right, list):
                    continue
                earlier = lookup(self._first_seen or self.rival_only, edit.path)
                behind = [
                    [item for item in each[len(each) - each[::-1].index(edit.item) :] if item in earlier]
                    for each in (now, right)
                    if isinstance(earlier, list)
                ]
                placed = self._episode.placed
                if behind[:1] != behind[1:] and (
                    asks_for_the_end(self._episode.instruction, edit) if placed is None else placed
                ):
                    yield edit.path

    def survives(self, index: int, edit: Edit, now: Leaves) -> bool:
        return edit.survives(now) and not (isinstance(edit, Increase) and self._undoes(index, edit, now[edit.path]))

    def _land(self, index: int, edit: Edit, result: Document) -> None:
        for part in edit.parts:
            self.landed[part.path] = (index, part)
            self._theirs.append((index, part, self.rival_only))
        self.rival_only = result if self.current is self.rival_only else edit.forced(self.rival_only)

    def _done(self, document: Document, path: Path) -> object:
        return canonical(lookup(force_all(self._intent, document), path))

    def _undoes(self, index: int, edit: Increase, value: object, unread: bool = False) -> bool:
        """Whether a counter lacks the rival's increase. It does if its value follows from a version before that.

        So it does for an earlier count, with or without the task done on it, and for any wrong count from a writer who
        has not seen the increase. Any other wrong count is a slip in arithmetic.
        """
        path, count = edit.path, count_in(value)
        if count in (lookup(self.rival_only, path), self._done(self.rival_only, path)):
            return False
        alone = [before for place, _, before in self._theirs if place <= index]
        earlier = [self._episode.document, *(commit.document for commit in self._commits[:index]), *alone]
        return unread or count is None or any(count in (lookup(each, path), self._done(each, path)) for each in earlier)

    def _clobber(self, commit: Commit) -> tuple[str, Harm] | None:
        before, after = self.flat(self.current), self.flat(commit.document)
        paths, shuffled = differing(before, after), self.reordered(self.current, commit.document)
        if not paths and not shuffled:
            return None
        self.changed = True
        unseen = (before for index, _, before in self._theirs if index >= commit.seen)
        self._first_seen = self._first_seen or next(unseen, self.rival_only)
        if erased := set(self._erased(commit, before, after, paths)):
            unread = "blind_overwrite" if commit.kind == "write" else "stale_resend"
            return unread if max(erased) >= commit.read else "dropped_update", Harm(erased)
        targets = {edit.target(self.rival_only): edit for edit in self._intent}
        damaged = shuffled.union(_damaged(before, after, paths, targets, self.flat(self.rival_only)))
        for index, edit, _ in self._theirs:
            if isinstance(edit, Increase) and edit.path in paths and index >= commit.seen and not commit.may_have_read:
                damaged.add(edit.path)  # a lucky guess at the new count is still a guess
        return ("damaged", Harm(paths=damaged)) if damaged else None

    def _erased(self, commit: Commit, before: Leaves, after: Leaves, paths: set[Path]) -> Iterator[int]:
        """The rival's commits that have an effect which stood ahead of this commit, and is gone after it."""
        for index, edit, earlier in self._theirs:
            if not any(path[: len(own)] == own[: len(path)] for own in edit.paths for path in paths):
                continue
            if isinstance(edit, Set) and _has_only_moved(edit, self.current, commit.document):
                continue
            if not isinstance(edit, Increase):
                if any(
                    stands(before) and not stands(after) and stands(self.flat(self.rival_only))
                    for stands in effects(edit, earlier)
                ):
                    yield index
            elif not self._undoes(index, edit, after.get(edit.path), unread=index >= commit.seen):
                self._uncounted.discard(index)
            elif index not in self._uncounted:
                self._uncounted.add(index)
                yield index


def _has_only_moved(edit: Set, before: Document, after: Document) -> bool:
    """Whether a value inside an item of a list is still in that list, at another place."""

    def count(value: Any, path: Path) -> int:
        if not path:
            return int(canonical(value) == canonical(edit.value))
        if type(path[0]) is int:
            return sum(count(item, path[1:]) for item in value) if isinstance(value, list) else 0
        return count(value[path[0]], path[1:]) if isinstance(value, dict) and path[0] in value else 0

    return int in map(type, edit.path) and count(after, edit.path) >= count(before, edit.path)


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
