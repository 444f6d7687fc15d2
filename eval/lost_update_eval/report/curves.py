"""A run's learning curves, from its metrics."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from lost_update_env.core.registry import in_order

from ..results.runs import Run
from .rounding import number
from .tables import Table

Points = dict[str, dict[int, float]]
"""Reward by task and step."""
_REWARDS = ("training", "validation")


class Stage(NamedTuple):
    number: int
    tiers: list[str]
    first_step: int
    last_step: int


@dataclass(frozen=True)
class Curve:
    name: str
    training: Points
    validation: Points
    stages: list[Stage]
    variations: dict[str, dict[str, float]]
    """For each value of a mix: the rollouts of training, their mean reward, and the last validation's."""

    def tables(self) -> list[Table]:
        stages = [[str(s.number), ", ".join(s.tiers), f"{s.first_step} to {s.last_step}"] for s in self.stages]
        scores = [
            [str(step), *(number(points.get(step)) for points in self.validation.values())]
            for step in sorted({step for points in self.validation.values() for step in points})
        ]
        varied = [
            [name, f"{each['rollouts']:,}", *(number(each.get(key)) for key in _REWARDS)]
            for name, each in self.variations.items()
        ]
        tables = [
            Table("Stages", ["stage", "tasks", "steps"], stages),
            Table("Validation reward", ["step", *self.validation], scores),
            Table("Reward by variation", ["variation", "rollouts", "in training", "last validation"], varied),
        ]
        return [table for table in tables if table.rows]


def read_curve(run: Run) -> Curve | None:
    lines = run.read_metrics()
    steps = [line for line in lines if "tiers" in line]
    if not steps:
        return None

    def points(key: str) -> Points:
        tiers = in_order(tier for line in lines for tier in line.get(key, ()))
        return {t: {line["step"]: line[key][t]["reward"] for line in lines if t in line.get(key, ())} for t in tiers}

    spans = [list(span) for _, span in groupby(steps, key=lambda line: line["stage"])]
    stages = [Stage(span[0]["stage"], in_order(span[0]["mix"]), span[0]["step"], span[-1]["step"]) for span in spans]
    return Curve(run.folder.resolve().name, points("tiers"), points("validation"), stages, _variations(lines))


def _variations(lines: list[dict[str, Any]]) -> dict[str, dict[str, float]]:
    steps = [line.get("variations", {}) for line in lines if "tiers" in line]
    last: dict[str, Any] = next((line.get("variations", {}) for line in reversed(lines) if "validation" in line), {})
    found: dict[str, dict[str, float]] = {}
    for name in sorted({name for each in (*steps, last) for name in each}):
        played = [step[name] for step in steps if name in step]
        found[name] = {"rollouts": (rollouts := sum(each["rollouts"] for each in played))}
        if played:
            found[name]["training"] = sum(each["rollouts"] * each["reward"] for each in played) / rollouts
        if name in last:
            found[name]["validation"] = last[name]["reward"]
    return found
