"""The score of an episode, worked out from its history."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..edits import Drop, Edit, Increase, apply_all
from ..generate.episodes import Episode
from ..state.leaves import MISSING, Leaves, Path, canonical, differing, items, leaves
from .history import Commit, History

CLOBBERS = ("blind_overwrite", "stale_resend", "damaged")
OUTCOMES = ("success", *CLOBBERS, "failed_check", "wrong_edit", "malformed", "out_of_budget", "gave_up")

_UNREAD_ERASED_BY = {"write": "blind_overwrite", "update": "stale_resend"}
_HOLLOW = (MISSING, canonical({}))


class Score(NamedTuple):
    reward: float
    task: float
    preserve: float
    success: bool
    clobbers: int
    conflicts_seen: int
    blind_overwrites: int
    write_calls: int
    update_calls: int
    steps: int
    tier: str


class Grade(NamedTuple):
    score: Score
    clobbers: dict[int, str]
    """The kind of each clobber, by its place in the commit log."""
    changed: bool
    malformed_calls: int
    out_of_budget: bool

    def outcome(self, unusable_calls: int = 0) -> str:
        """`unusable_calls` never reached the game: they did not parse, or named no tool or the wrong arguments."""
        applies = {
            "success": self.score.success,
            **dict.fromkeys(self.clobbers.values(), True),
            "wrong_edit": self.changed,
            "malformed": self.malformed_calls + unusable_calls > 0,
            "out_of_budget": self.out_of_budget,
            "gave_up": True,
        }
        return next(outcome for outcome in OUTCOMES if applies.get(outcome))


class FailedCheck(Grade):
    """The agent's commits left the right document, by a way that the scenario forbids."""

    def outcome(self, unusable_calls: int = 0) -> str:
        return "failed_check"


def grade(episode: Episode, history: History) -> Grade:
    """The reward, and what led to it.

    Let R be the starting document with the rival's landed edits, and E be R with the intent applied.

        task     = the share of the leaves that differ between R and E which the final document has right
        preserve = the share of the rival's edits that survive * the share of untouched leaves that are unchanged
        reward   = task * preserve, or 0 under `strict` rules if any commit is a clobber

    A clobber is a commit by the agent that changes a leaf outside the intent, drops a list item that is not its own,
    erases a rival edit, or changes a counter that the rival raised since the agent last read.
    """
    return _score_against(episode.intent, episode, history, episode.options.rules == "strict")


def grade_scenario(episode: Episode, history: History, endings: Iterable[tuple[Edit, ...]], check: bool) -> Grade:
    """The best grade against any of the acceptable endings, times the check. Any clobber scores 0."""
    grades = [_score_against(ending, episode, history, strict=True) for ending in endings]
    best = max(grades, key=lambda each: (each.score.reward, -each.score.clobbers, each.score.task))
    if check:
        return best
    failed = best._replace(score=best.score._replace(reward=0.0, success=False))
    return FailedCheck(*failed) if best.score.success and best.changed else failed


def _score_against(intent: tuple[Edit, ...], episode: Episode, history: History, strict: bool) -> Grade:
    rival_only = episode.document
    stale: Leaves = {}
    landed: dict[Path, tuple[int, Edit]] = {}  # by leaf, so an edit that the rival overwrote drops out
    clobbers: dict[int, str] = {}
    changed = False

    # Flattening is most of the cost of an episode, and these documents are often equal or the same object.
    known: dict[int, tuple[object, Leaves]] = {}

    def flat(document: dict[str, object]) -> Leaves:
        if id(document) not in known:
            known[id(document)] = (document, leaves(document))
        return known[id(document)][1]

    current = rival_only
    for index, commit in enumerate(history.commits):
        if edit := commit.rival_edit:
            rival_only = commit.document if current is rival_only else edit.apply(rival_only)
            for part in edit.parts:
                landed[part.path] = (index, part)
                if not stale and isinstance(part, Increase):
                    stale = leaves(apply_all(episode.intent, episode.document))
        elif paths := differing(flat(current), flat(commit.document)):
            changed = True
            before, after = flat(current), flat(commit.document)
            targets = {edit.target(rival_only): edit for edit in intent}
            if kind := _lost_update(commit, before, after, paths, list(landed.values()), stale):
                clobbers[index] = kind
            elif _damages(before, after, paths, targets, flat(rival_only)):
                clobbers[index] = "damaged"
        current = commit.document

    base, final = flat(rival_only), flat(current)
    expected = leaves(apply_all(intent, rival_only))
    wanted, wrong = differing(base, expected), differing(expected, final)
    untouched = base.keys() - wanted - {path for _, edit in landed.values() for path in edit.paths}
    surviving = sum(edit.survives(final, stale) for _, edit in landed.values())
    task = _share(len(wanted - wrong), len(wanted))
    preserve = _share(surviving, len(landed)) * _share(len(untouched - wrong), len(untouched))
    reward = 0.0 if clobbers and strict else task * preserve

    tools = [tool for tool, _ in history.calls]
    statuses = [status for _, status in history.calls]
    score = Score(
        reward=reward,
        task=task,
        preserve=preserve,
        success=reward == 1,
        clobbers=len(clobbers),
        conflicts_seen=statuses.count(412),
        blind_overwrites=list(clobbers.values()).count("blind_overwrite"),
        write_calls=tools.count("write"),
        update_calls=tools.count("update"),
        steps=len(tools),
        tier=episode.tier,
    )
    malformed = statuses.count(400) + statuses.count(413)
    return Grade(score, clobbers, changed, malformed, len(tools) >= episode.options.budget)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 1.0


def _lost_update(
    commit: Commit, before: Leaves, after: Leaves, paths: set[Path], landed: list[tuple[int, Edit]], stale: Leaves
) -> str | None:
    """The kind of clobber, if this commit harmed one of the rival's edits."""
    kind = None
    for index, edit in landed:
        unread = index >= commit.seen
        if edit.survives(before, stale) and not edit.survives(after, stale):
            if unread and commit.tool in _UNREAD_ERASED_BY:
                return _UNREAD_ERASED_BY[commit.tool]
            kind = "damaged"
        elif unread and isinstance(edit, Increase) and edit.path in paths:
            kind = "damaged"  # a lucky guess at the new count is still a guess
    return kind


def _damages(before: Leaves, after: Leaves, paths: set[Path], targets: dict[Path, Edit], rival_only: Leaves) -> bool:
    """Whether a commit went outside the intent, or dropped a list item that is not the agent's own."""
    for path in paths:
        if path in targets:
            if theirs := items(rival_only.get(path)):
                kept = Counter(theirs) & Counter(items(before.get(path)))
                if isinstance(edit := targets[path], Drop):
                    kept[canonical(edit.item)] -= 1
                if kept - Counter(items(after.get(path))):
                    return True
        elif not any(path[: len(target)] == target or _hollows(path, target, before, after) for target in targets):
            return True
    return False


def _hollows(path: Path, target: Path, before: Leaves, after: Leaves) -> bool:
    """Dropping or restoring the only key of an object turns its parent into a leaf, or back."""
    return target[: len(path)] == path and before.get(path, MISSING) in _HOLLOW and after.get(path, MISSING) in _HOLLOW
