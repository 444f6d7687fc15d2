"""What a reader wants to know of each model, in plain words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lost_update_env.core.registry import CONTESTED_TIERS

from ..results.intervals import Estimate
from ..results.records import Record
from ..results.regression import regression
from ..results.summary import CONTESTED, PolicyResult, Section, paired_difference, share_of
from .rounding import interval, percent

NOISE = "Brackets hold 95% intervals. A difference is beyond noise when its interval, paired by seed, leaves out 0."
MOST_FIGURES = 3
"""Set against more models than this, a verdict gives their names alone."""


@dataclass(frozen=True)
class Verdict:
    policy: str
    episodes: int
    errors: int
    cut_off: int
    conflicts: int
    """Episodes in which the rival wrote ahead of the agent."""
    lost: int
    lost_share: Estimate | None
    """Of `conflicts`."""
    damaged: int
    wrong_values: int
    """These two count episodes, whether or not those also lost an update."""
    finished: int
    failures: dict[str, int]
    """By outcome, the commonest first."""
    differences: dict[str, Estimate]
    """Its reward minus that of each other model."""
    on_these_files: dict[str, str]
    """On a user's files an interval counts each file once. By model, what the episodes themselves show."""

    @property
    def sentences(self) -> list[str]:
        if not self.episodes:
            return [f"None of its {self.errors:,} episodes has a score: all met infrastructure errors."]
        finished = f"It finished the task with no harm in {_count(self.finished, self.episodes)}."
        sentences = [self._on_lost_updates(), *self._on_other_harm(), finished, *self._on_the_others()]
        if untested := self.failures.get("untested"):
            sentences.append(f"In {_episodes(untested)} it left the right file by an untested write, which is no pass.")
        if self.cut_off:
            sentences.append(f"A token limit cut off {self.cut_off:,} of its episodes.")
        if self.errors:
            sentences.append(f"Another {self.errors:,} met infrastructure errors, and are not counted.")
        return sentences

    def _on_lost_updates(self) -> str:
        if self.lost_share is None:
            return "It never met a conflict, so these episodes do not show whether it loses updates."
        met = f"{_episodes(self.conflicts)} in which it met a conflict"
        if not self.lost:
            most = percent(self.lost_share.high)
            return f"It lost no update of another writer's in the {met}. The true rate could be up to {most}."
        return f"It lost another writer's update in {self.lost:,} of the {met} ({percent(self.lost_share.mean)})."

    def _on_other_harm(self) -> list[str]:
        counts = {"damaged something outside its task": self.damaged, "left a wrong value": self.wrong_values}
        found = [f"{harm} in {_episodes(count)}" for harm, count in counts.items() if count]
        return [f"Apart from lost updates, it {', and '.join(found)}."] if found else []

    def _on_the_others(self) -> list[str]:
        better, worse, alike = [], [], []
        few = len(self.differences) <= MOST_FIGURES
        for name, gap in self.differences.items():
            if gap.low > 0:
                better.append(f"{name}, by {interval(gap)}" if few else name)
            elif gap.high < 0:
                worse.append(f"{name}, by {interval(Estimate(-gap.mean, -gap.high, -gap.low))}" if few else name)
            elif name not in self.on_these_files:
                alike.append(f"{name} (the difference is {interval(gap, '+')})" if few else name)
        openings = (
            ("Over all shared tasks together, and beyond noise, its reward is higher than that of", better),
            ("Over all shared tasks together, and beyond noise, its reward is lower than that of", worse),
            ("Over all shared tasks together, these episodes cannot tell its reward from that of", alike),
        )
        found = [f"{opening} {'; '.join(names)}." for opening, names in openings if names]
        return found + list(self.on_these_files.values())


def verdicts(section: Section) -> list[Verdict]:
    models = section.models
    return [verdict_on(row, [other for other in models if other is not row]) for row in models]


def verdict_on(row: PolicyResult, others: Sequence[PolicyResult] = ()) -> Verdict:
    scored = row.scored
    conflicts = list(filter(met_a_conflict, scored))
    gaps = {other.label: gap for other in others if (gap := paired_difference(row, other))}
    alike = [other for other in others if (gap := gaps.get(other.label)) and gap.low <= 0 <= gap.high]
    return Verdict(
        policy=row.label,
        episodes=len(scored),
        errors=len(row.records) - len(scored),
        cut_off=sum(record.truncated for record in scored),
        conflicts=len(conflicts),
        lost=sum(record.lost_update for record in conflicts),
        lost_share=share_of(conflicts, lambda record: record.lost_update) if conflicts else None,
        damaged=sum(record.damaged for record in scored),
        wrong_values=sum(record.wrong_value for record in scored),
        finished=sum(record.reward == 1 for record in scored),
        failures=dict(Counter(record.outcome for record in scored if record.outcome != "success").most_common()),
        differences=gaps,
        on_these_files={other.label: words for other in alike if (words := _on_these_files(row, other))},
    )


def who_is_best(section: Section, task: str) -> str:
    """Among the models. A single one is set against the best script."""

    def ranked(rows: list[PolicyResult]) -> list[PolicyResult]:
        means = {row.label: reward.mean for row in rows if task in row.cells and (reward := row.cells[task].reward)}
        return sorted((row for row in rows if row.label in means), key=lambda row: -means[row.label])

    rows = ranked(section.models)
    if len(rows) == 1 and not rows[0].script:
        rows = ranked(rows + ranked(section.scripts_on(task))[:1])
    if len(rows) < 2:
        return ""
    best, *others = rows
    tasks = CONTESTED_TIERS if task == CONTESTED else [task]
    gaps = [(other, gap) for other in others if (gap := paired_difference(best, other, tasks))]
    if not gaps:
        return f"{best.label} scores highest, on seeds that no other policy played."
    nearest, gap = min(gaps, key=lambda pair: pair[1].low)
    own, theirs = ({record.seed for record in row.scored if record.tier in tasks} for row in (best, nearest))
    seeds = f"on the {len(own & theirs):,} {section.conditions.split} seeds that both played"
    if gap.low > 0:
        return f"{best.label} is best, beyond noise: ahead of {nearest.label} by {interval(gap)}, {seeds}."
    return f"No policy is best beyond noise: {best.label} minus {nearest.label} is {interval(gap, '+')}, {seeds}."


def _on_these_files(row: PolicyResult, other: PolicyResult) -> str | None:
    if not row.records[0].documents:
        return None
    files = "this file" if len({record.cluster for record in row.records}) == 1 else "these files"
    if found := regression(row.records, other.records):
        return f"On {files} it is worse than {other.label}: {found}."
    return regression(other.records, row.records) and f"On {files} it is better than {other.label}."


def met_a_conflict(record: Record) -> bool:
    """A hazard with no write of the rival's, such as a time-out, leaves no update to lose."""
    rival_wrote = any(commit.author == "rival" for commit in record.commits)
    return record.lost_update or (rival_wrote and record.met_hazard is not False)


def _episodes(count: int) -> str:
    return "1 episode" if count == 1 else f"{count:,} episodes"


def _count(part: int, whole: int) -> str:
    return f"{part:,} of {_episodes(whole)} ({percent(part / whole)})"
