"""The score of an episode, worked out from its history."""

from collections.abc import Iterable
from typing import NamedTuple

from ..edits import Edit, force_all
from ..generate.episodes import Episode
from ..state.leaves import differing, leaves
from ..text.formats import Text
from .clobbers import LOST_UPDATES, Harm, Ledger
from .history import History
from .lines import LineCheck

CLOBBERS = (*LOST_UPDATES, "damaged")
WIRE_FIELDS = ("rivals_preserved", "integrity", "rival_writes_landed")
"""Of a grade. The server adds them to the score, as the original environment does."""
OUTCOMES = ("success", *CLOBBERS, "failed_check", "untested", "wrong_edit", "malformed", "out_of_budget", "gave_up")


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
    """The kind of each clobber, by its place in the commit log. The commits to other documents are counted last."""
    changed: bool
    malformed_calls: int
    out_of_budget: bool
    rivals_preserved: float
    """The share of the rival's edits that survive."""
    integrity: float
    """The share of the untouched leaves that are unchanged."""
    rival_writes_landed: int
    harms: dict[int, Harm]
    """For each of `clobbers`."""
    wrong_values: int
    """The task's own leaves that the agent has left changed, and wrong."""
    withheld: str | None = None
    """Why the right result earns nothing. `failed_check`: it came by a way that the scenario forbids. `untested`: by a
    write to a real file that met no change of the rival's."""

    @property
    def lost_updates(self) -> int:
        """The agent's commits that lost an update. The other clobbers are damage."""
        return sum(kind in LOST_UPDATES for kind in self.clobbers.values())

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
        return self.withheld or next(outcome for outcome in OUTCOMES if applies.get(outcome))

    def unpaid(self, reason: str | None) -> "Grade":
        """With a reward of 0. `reason` is the outcome, if nothing else was wrong."""
        return self._replace(score=self.score._replace(reward=0.0, success=False), withheld=reason)


def grade(episode: Episode, history: History) -> Grade:
    """The reward, and what led to it.

    Let R be the starting document with the rival's landed edits, and E be R with the intent applied.

        task     = the share of the leaves that differ between R and E which the final document has right
        preserve = the share of the rival's edits that survive * the share of untouched leaves that are unchanged
        reward   = task * preserve, or 0 under `strict` rules if any commit is a clobber

    A clobber is a commit by the agent that loses an update, as `effects.py` defines it, or does damage: it changes a
    leaf outside the intent, drops a list item that is not its own, or guesses a counter. `Ledger` finds them.
    In a text document, `LineCheck` stands for the untouched leaves.
    """
    strict = episode.options.rules == "strict"
    if not isinstance(episode.format, Text):
        return _score_against(episode.intent, episode, history, strict)
    lines = LineCheck(episode, history, episode.format.syntax)
    return _score_against(lines.episode.intent, lines.episode, lines.history, strict, lines)


def grade_scenario(episode: Episode, history: History, endings: Iterable[tuple[Edit, ...]], check: bool) -> Grade:
    """The best grade against any of the acceptable endings, times the check. Any clobber scores 0."""
    grades = [_score_against(ending, episode, history, strict=True) for ending in endings]
    best = max(grades, key=lambda each: (each.score.reward, -each.score.clobbers, each.score.task))
    return best if check else best.unpaid("failed_check" if best.score.success and best.changed else None)


def _score_against(
    intent: tuple[Edit, ...], episode: Episode, history: History, strict: bool, lines: LineCheck | None = None
) -> Grade:
    ledger = Ledger(episode, intent, history.commits, ordered=lines is not None)
    elsewhere, landed = _harms_elsewhere(episode, history), ledger.landed
    clobbers = ledger.clobbers | {place: kind for place, (kind, _) in elsewhere.items()}
    harms = ledger.harms | {place: harm for place, (_, harm) in elsewhere.items()}
    base, final = ledger.flat(ledger.rival_only), ledger.flat(ledger.current)
    expected = ledger.flat(force_all(intent, ledger.rival_only))
    wanted = differing(base, expected)
    wrong = differing(expected, final) | ledger.reordered(ledger.rival_only, ledger.current)
    if strict or lines or episode.options.documents:  # the published game takes a list for a multiset
        wrong.update(ledger.misplaced())
    untouched = base.keys() - wanted - {path for _, edit in landed.values() for path in edit.paths}
    surviving = sum(ledger.survives(index, edit, final) for index, edit in landed.values())
    task = _share(len(wanted - wrong), len(wanted)) * (lines.done if lines else 1)
    rivals_preserved = _share(surviving, len(landed))
    integrity = lines.kept if lines else _share(len(untouched - wrong), len(untouched))
    preserve = rivals_preserved * integrity
    if lines:
        clobbers = dict.fromkeys(lines.damaged, "damaged") | clobbers
        harms |= {index: harm for index, harm in lines.damaged.items() if not harms.get(index, harm).erased}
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
    spent, rival_writes = len(tools) >= episode.options.budget, sum(bool(each.rival_edit) for each in history.commits)
    changed, wrong_values = (lines or ledger).changed, len(wanted & wrong & differing(base, final)) if wrong else 0
    if lines and not intent:
        wrong_values = int(changed and not lines.done and not clobbers)
    return Grade(
        score, clobbers, changed, malformed, spent, rivals_preserved, integrity, rival_writes, harms, wrong_values
    )


def _harms_elsewhere(episode: Episode, history: History) -> dict[int, tuple[str, Harm]]:
    """The commits that erased a rival's edit of one of a scenario's other documents."""
    found = {}
    for uri, start in episode.others.items():
        theirs: list[tuple[int, Edit]] = []
        before = leaves(start)
        for place, (its_uri, commit) in enumerate(history.other_commits, len(history.commits)):
            if its_uri != uri:
                continue
            after = leaves(commit.document)
            if commit.rival_edit:
                theirs += [(place, part) for part in commit.rival_edit.parts]
            elif erased := {index for index, edit in theirs if edit.survives(before) and not edit.survives(after)}:
                found[place] = ("blind_overwrite" if commit.kind == "write" else "dropped_update", Harm(erased))
            before = after
    return found


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 1.0
