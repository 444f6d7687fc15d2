"""A run's learning curves, from its metrics."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from lost_update_env.core.registry import in_order

from ..results.runs import Run
from .tables import NOTHING, Table

Points = dict[str, dict[int, float]]
"""Reward by tier and step."""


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

    def tables(self) -> list[Table]:
        stages = [[str(s.number), ", ".join(s.tiers), f"{s.first_step} to {s.last_step}"] for s in self.stages]
        scores = [
            [str(step), *(f"{points[step]:.2f}" if step in points else NOTHING for points in self.validation.values())]
            for step in sorted({step for points in self.validation.values() for step in points})
        ]
        tables = [
            Table("Stages", ["stage", "tiers", "steps"], stages),
            Table("Validation reward", ["step", *self.validation], scores),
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
    return Curve(run.folder.resolve().name, points("tiers"), points("validation"), stages)
