"""From records to figures: one section for each set of conditions, by policy and task."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from lost_update_env import OUTCOMES, TIERS
from lost_update_env.baselines.by_name import script_names
from lost_update_env.core.registry import CONTESTED_TIERS, in_order
from lost_update_env.errors import BadInput, suggestion
from lost_update_runtime.rollout import EpisodeKey

from ..grouping import grouped
from ..policy import Policy
from .intervals import Estimate, difference_interval, mean_interval, pass_hat
from .merging import same_play
from .mistakes import Mistake, mistake_in
from .records import Conditions, Record
from .replay import with_harms

CONTESTED = "T1-T3"
"""The mean over the three tiers with a rival."""

_TRAINING_SEED = re.compile(r"(?<![^,/\\])seed=\d+")
"""In a policy's name, as a sweep writes it."""


@dataclass(frozen=True)
class TaskResult:
    """One policy on one task. Infrastructure errors are counted, and left out of every other figure."""

    episodes: int
    errors: int
    seeds: int
    documents: int | None
    """How many of a user's own the seeds fall on."""
    cut_off: int
    """Episodes that ended at a model's limit of tokens, for a turn or for the context."""
    turn_limit: int | None
    met: int | None
    """Episodes in which the conflict or the hazard came about. None where the records do not say."""
    reward: Estimate | None
    success: Estimate | None
    clobber_rate: Estimate | None
    lost_updates: int
    damaged: int
    wrong_values: int
    """These three count episodes."""
    pass_hat: dict[int, float]
    write_rate: float | None
    recovery: float | None
    calls: float | None
    oracle_calls: float | None
    outcomes: dict[str, int]
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class PolicyResult:
    label: str
    weights: str | None
    sampling: dict[str, Any] | None
    cells: dict[str, TaskResult]
    differences: dict[str, Estimate]
    """This policy's reward minus the reference's, on the seeds that both played."""
    records: list[Record]
    find_mistake: Callable[[Record], Mistake] = mistake_in

    @property
    def script(self) -> str | None:
        """The name of the script that played, if one did."""
        return script_of(self.records[0])

    @property
    def scored(self) -> list[Record]:
        return [record for record in self.records if record.reward is not None]

    @cached_property
    def mistakes(self) -> dict[EpisodeKey, Mistake]:
        """Of its failed episodes, which are played again for this."""
        return {record.key: self.find_mistake(record) for record in self.scored if record.outcome != "success"}


@dataclass(frozen=True)
class Section:
    conditions: Conditions
    tiers: list[str]
    reference: str
    rows: list[PolicyResult]

    @property
    def models(self) -> list[PolicyResult]:
        """The policies under test: all but the scripts, unless there is nothing else."""
        return [row for row in self.rows if not row.script] or self.rows

    def scripts_on(self, tier: str) -> list[PolicyResult]:
        return [row for row in self.rows if row.script and tier in row.cells]


def summarise(records: Iterable[Record], against: str | None = None) -> list[Section]:
    """`against` names the reference policy. By default it is the first that is no script."""
    by_conditions = grouped(map(with_harms, records), lambda record: record.conditions)
    sections = [_section(conditions, some, against) for conditions, some in by_conditions.items()]
    check_reference(against, [row.label for section in sections for row in section.rows])
    return sections


def check_reference(against: str | None, labels: list[str]) -> None:
    if against is not None and not _named(against, labels):
        names = ", ".join(dict.fromkeys(labels))
        raise BadInput(f"there is no policy {against!r} to compare against, only {names}.{suggestion(against, labels)}")


def _named(name: str | None, labels: Collection[str]) -> str | None:
    """Where the policies of one name differ between folders, it means that of the last."""
    return name if name in labels else next((each for each in [*labels][::-1] if each.startswith(f"{name} (")), None)


def over_training_seeds(section: Section) -> tuple[Section, dict[str, list[PolicyResult]]] | None:
    """Policies whose names differ only in `seed=N`, pooled as further trials, and the rows of each pool."""
    pools = grouped(section.rows, lambda row: _TRAINING_SEED.sub("seed=*", row.label))
    pools = {name: rows for name, rows in pools.items() if len(rows) > 1}
    if not pools:
        return None
    records = [
        record.model_copy(update={"policy": name, "weights": None, "trial": record.trial * len(rows) + number})
        for name, rows in pools.items()
        for number, row in enumerate(rows)
        for record in row.records
    ]
    if (reference := _TRAINING_SEED.sub("seed=*", section.reference)) in pools:
        return _section(section.conditions, records, reference), pools
    baseline = next(row for row in section.rows if row.label == section.reference)
    return _paired(section.conditions, _by_label(records), baseline.label, baseline.records), pools


def script_of(player: Policy | Record) -> str | None:
    name = player.source or (player.name if isinstance(player, Policy) else player.policy)
    return name if player.weights is None and name in script_names() else None


def _section(conditions: Conditions, records: list[Record], against: str | None) -> Section:
    policies = _by_label(records)
    models = (label for label, own in policies.items() if not script_of(own[0]))
    reference = _named(against, policies) or next(models, next(iter(policies)))
    return _paired(conditions, policies, reference, policies[reference])


def _paired(
    conditions: Conditions, policies: dict[str, list[Record]], reference: str, reference_records: list[Record]
) -> Section:
    """A row for each policy, paired with the reference, which need not be one of them."""
    theirs = _by_task(reference_records)
    rows = []
    for label, own in policies.items():
        by_task = _by_task(own)
        shared = [tier for tier in by_task if tier in theirs and label != reference]
        differences = {tier: gap for tier in shared if (gap := _difference(by_task[tier], theirs[tier]))}
        cells = {tier: _task_result(some) for tier, some in by_task.items()}
        rows.append(PolicyResult(label, own[0].weights, own[0].sampling, cells, differences, own))
    played = in_order(tier for row in rows for tier in row.cells)
    tiers = [tier for tier in dict.fromkeys([*TIERS, CONTESTED, *played]) if tier in played]
    return Section(conditions, tiers, reference, rows)


def mean_reward(records: list[Record]) -> Estimate | None:
    """Over all their tasks."""
    return _estimate(records, lambda record: record.reward or 0)


def paired_difference(first: PolicyResult, second: PolicyResult, tasks: Collection[str] = ()) -> Estimate | None:
    """The first's reward minus the second's, on the seeds that both played of `tasks`, by default of all."""
    shared = tasks or first.cells.keys() & second.cells.keys()
    return _difference(*([record for record in row.records if record.tier in shared] for row in (first, second)))


def share_of(records: list[Record], holds: Callable[[Record], bool]) -> Estimate:
    """Of these episodes. The interval counts those of one seed, or of one user's document, as one observation."""
    clusters = grouped(records, lambda record: record.cluster).values()
    return _clustered(mean_interval, [list(map(holds, some)) for some in clusters])


def _clustered(interval: Callable[[Sequence[float]], Estimate], clusters: Sequence[Sequence[float]]) -> Estimate:
    """The mean of all values, within the interval of the clusters' means."""
    _, low, high = interval(list(map(fmean, clusters)))
    mean = fmean(value for values in clusters for value in values)
    return Estimate(mean, min(low, mean), max(high, mean))


def _difference(first: list[Record], second: list[Record]) -> Estimate | None:
    ours, theirs = (_seed_means(side, lambda record: record.reward or 0) for side in (first, second))
    gaps = {seed: ours[seed] - theirs[seed] for seed in sorted(ours.keys() & theirs.keys())}
    return _by_cluster(difference_interval, gaps, first) if gaps else None


def _by_label(records: list[Record]) -> dict[str, list[Record]]:
    """One name with other weights or sampling is another policy. A duplicate episode counts once."""
    groups = grouped(records, lambda r: (r.policy, r.weights, json.dumps(r.sampling, sort_keys=True)))
    names = Counter(name for name, _, _ in groups)
    numbers: Counter[str] = Counter()
    labelled = {}
    for (name, _, _), some in groups.items():
        numbers[name] += 1
        once = {record.key: record for record in sorted(some, key=lambda record: record.reward is not None)}
        if clash := [each for each in some if each.reward is not None and not same_play(each, once[each.key])]:
            raise BadInput(
                f"{name} has two different episodes for seed {clash[0].seed} of {clash[0].tier} in one file: "
                "keep each evaluation in a file of its own, and name both"
            )
        labelled[f"{name} ({numbers[name]})" if names[name] > 1 else name] = [once[key] for key in sorted(once)]
    return labelled


def _by_task(records: list[Record]) -> dict[str, list[Record]]:
    tiers = grouped(records, lambda record: record.tier)
    if all(tier in tiers for tier in CONTESTED_TIERS):
        tiers[CONTESTED] = [record for tier in CONTESTED_TIERS for record in tiers[tier]]
    return tiers


def _seed_means(records: list[Record], value: Callable[[Record], float]) -> dict[int, float]:
    """A seed is one cluster: its trials share an episode, and its tasks share a document and an instruction.

    Across tasks, a seed counts only if it was scored on all of them.
    """
    tiers = {record.tier for record in records}
    means = {}
    for seed, some in grouped((r for r in records if r.reward is not None), lambda r: r.seed).items():
        by_task = grouped(some, lambda record: record.tier)
        if len(by_task) == len(tiers):
            means[seed] = fmean([fmean([value(record) for record in trials]) for trials in by_task.values()])
    return means


def _by_cluster(
    interval: Callable[[Sequence[float]], Estimate], by_seed: dict[int, float], records: list[Record]
) -> Estimate:
    """The mean over seeds. Where seeds share a user's document, its interval is that of the documents' means."""
    clusters = {record.seed: record.cluster for record in records}
    groups = grouped(by_seed, clusters.__getitem__).values()
    return _clustered(interval, [[by_seed[seed] for seed in seeds] for seeds in groups])


def _estimate(records: list[Record], value: Callable[[Record], float]) -> Estimate | None:
    means = _seed_means(records, value)
    return _by_cluster(mean_interval, means, records) if means else None


def _task_result(records: list[Record]) -> TaskResult:
    scored = [record for record in records if record.reward is not None]

    def mean(values: Sequence[float]) -> float | None:
        return fmean(values) if values else None

    trials = [[r.reward == 1 for r in some] for some in grouped(scored, lambda r: (r.tier, r.seed)).values()]
    outcomes = Counter(record.outcome for record in scored)
    return TaskResult(
        episodes=len(scored),
        errors=len(records) - len(scored),
        seeds=len({record.seed for record in scored}),
        documents=len({record.cluster for record in scored}) if records[0].documents else None,
        cut_off=sum(record.truncated for record in scored),
        turn_limit=max((record.turn_limit for record in scored if record.turn_limit), default=None),
        met=None if None in (met := [record.met_hazard for record in scored]) else met.count(True),
        reward=mean_reward(records),
        success=_estimate(records, lambda record: record.reward == 1),
        clobber_rate=_estimate(records, lambda record: record.clobbers > 0),
        lost_updates=sum(record.lost_update for record in scored),
        damaged=sum(record.damaged for record in scored),
        wrong_values=sum(record.wrong_value for record in scored),
        pass_hat={
            k: fmean([pass_hat(sum(some), len(some), k) for some in trials if len(some) >= k])
            for k in range(1, max(map(len, trials), default=0) + 1)
        },
        write_rate=mean([record.write_calls > 0 for record in scored]),
        recovery=mean([record.reward == 1 for record in scored if record.conflicts_seen]),
        calls=mean([record.steps for record in scored]),
        oracle_calls=mean([record.oracle_steps for record in scored if record.oracle_steps]),
        outcomes={outcome: outcomes[outcome] for outcome in OUTCOMES if outcomes[outcome]},
        input_tokens=sum(record.input_tokens for record in records),
        output_tokens=sum(record.output_tokens for record in records),
    )
