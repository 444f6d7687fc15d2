"""Joining the episodes of several folders, without taking two policies for one."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import combinations

from lost_update_runtime.rollout import EpisodeKey

from .records import Record

Episodes = dict[EpisodeKey, Record]


def merged(sources: Mapping[str, list[Record]]) -> list[Record]:
    """Where policies of one name differ between sources, each gets its source's name as well."""
    sources = _named_by_weights(sources)
    found: dict[Hashable, dict[str, Episodes]] = {}
    for source, records in sources.items():
        for record in records:
            own = found.setdefault((record.conditions, record.policy), {}).setdefault(source, {})
            if record.reward is not None:
                own[record.key] = record
    differing = {key for key, each in found.items() if any(_differ(*pair) for pair in combinations(each.values(), 2))}
    return [
        record.model_copy(update={"policy": f"{record.policy} ({source})"})
        if differing and (record.conditions, record.policy) in differing
        else record
        for source, records in sources.items()
        for record in records
    ]


def _named_by_weights(sources: Mapping[str, list[Record]]) -> dict[str, list[Record]]:
    """Whatever they played, other weights or another temperature are another policy, named after its first source."""
    firsts: dict[str, dict[Hashable, str]] = {}
    for source, records in sources.items():
        for record in records:
            firsts.setdefault(record.policy, {}).setdefault((record.weights, record.temperature), source)

    def named(record: Record) -> Record:
        if len(set((first := firsts[record.policy]).values())) == 1:
            return record
        return record.model_copy(update={"policy": f"{record.policy} ({first[record.weights, record.temperature]})"})

    return {source: list(map(named, records)) for source, records in sources.items()}


def merged_by_number(sources: Iterable[list[Record]]) -> list[Record]:
    """For what is published, where no source may be named by its path."""
    return merged({f"evaluation {number}": records for number, records in enumerate(sources, 1)})


def _differ(first: Episodes, second: Episodes) -> bool:
    if not first or not second:
        return False
    one, other = next(iter(first.values())), next(iter(second.values()))
    if (one.weights, one.sampling, one.source) != (other.weights, other.sampling, other.source):
        return True
    if any(all(pair) and pair[0] != pair[1] for pair in [(one.backend, other.backend), (one.setup, other.setup)]):
        return True
    return any(not same_play(first[key], second[key]) for key in first.keys() & second.keys())


def same_play(one: Record, other: Record) -> bool:
    return (one.reward, one.messages, one.file_history) == (other.reward, other.messages, other.file_history)
