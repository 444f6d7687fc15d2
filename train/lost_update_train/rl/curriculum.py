"""Which episode a group plays, and when the run moves between stages."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import accumulate, chain
from pathlib import Path
from random import Random
from statistics import fmean

from lost_update_env import SPLITS
from lost_update_eval.jsonl import check_format

from ..settings.recipe import CurriculumSettings

FORMAT = 3
"""Of the state in a checkpoint."""
CANDIDATES = 8
"""Episodes among which a focused group picks."""
MEMORY = 0.97
"""The decay of a task's or a variation's counts of groups, for each new group."""
GOLDEN = (5**0.5 - 1) / 2


@dataclass
class CurriculumState:
    stage: int = 0
    steps_in_stage: int = 0
    recent: dict[str, list[list[bool]]] = field(default_factory=dict)
    """By task and step, whether each rollout succeeded: the fewest last steps that hold `window` rollouts."""
    peaks: dict[str, float] = field(default_factory=dict)
    groups: dict[str, list[float]] = field(default_factory=dict)
    """By task and by variation: the decayed counts of its mixed groups, and of all its groups. New in format 3."""


def write_state(state: CurriculumState, file: Path) -> None:
    file.write_text(json.dumps({"format": FORMAT, "state": asdict(state)}))


def read_state(file: Path) -> CurriculumState:
    stored = json.loads(file.read_bytes())
    if stored.get("format") == 1:  # it did not say where a step ends, so each rollout counts as one
        recent = {task: [[success] for success in window] for task, window in stored["state"]["recent"].items()}
        stored = stored | {"state": stored["state"] | {"recent": recent}}
    return CurriculumState(**check_format(stored, FORMAT, str(file))["state"])


class Curriculum:
    """Every process holds one and feeds it the rollouts of all, so they agree with no further talk."""

    def __init__(
        self,
        settings: CurriculumSettings,
        seed: int,
        state: CurriculumState | None = None,
        labels: Callable[[str, int], Iterable[str]] = lambda task, seed: (),
    ) -> None:
        """`labels` names the variations that a task and a seed play under."""
        self._labels = labels
        self.state = state or CurriculumState()
        self._settings = settings
        self._seed = seed

    @property
    def mix(self) -> dict[str, float]:
        return self._settings.stages[self.state.stage]

    def episode(self, slot: int) -> tuple[str, int]:
        """The task and seed of the run's `slot`-th group.

        Multiples of the golden ratio spread evenly, so even a short stage plays its mix in proportion.
        """
        random = Random(f"focus {self._seed} {slot}")
        if random.random() < self._settings.focus:
            names, weights = zip(*sorted(self.mix.items()), strict=True)
            drawn = [(task, random.choice(SPLITS["train"])) for task in random.choices(names, weights, k=CANDIDATES)]
            return random.choices(drawn, [self._chance_of_mixed(*episode) for episode in drawn])[0]
        point = (Random(f"offset {self._seed}").random() + slot * GOLDEN) % 1 * sum(self.mix.values())
        tasks = sorted(self.mix)
        passed = sum(edge <= point for edge in accumulate(self.mix[task] for task in tasks[:-1]))
        return tasks[passed], Random(f"slot {self._seed} {slot}").choice(SPLITS["train"])

    def count_groups(self, metrics: Mapping[str, Mapping[str, float]]) -> None:
        """Take one step's counts of groups, by task and by variation."""
        for name, own in metrics.items():
            count = own["mixed_groups"] + own["all_good_groups"] + own["all_bad_groups"]
            mixed, total = (each * MEMORY**count for each in self.state.groups.get(name, (0, 0)))
            self.state.groups[name] = [mixed + own["mixed_groups"], total + count]

    def _chance_of_mixed(self, task: str, seed: int) -> float:
        """The task's share of mixed groups, times how each variation compares with the values beside it."""

        def share(*names: str) -> float:
            counts = [self.state.groups.get(name, (0, 0)) for name in names]
            return (sum(each[0] for each in counts) + 0.5) / (sum(each[1] for each in counts) + 1)

        chance = share(task)
        for label in self._labels(task, seed):
            option = label.partition("=")[0]
            chance *= share(label) / share(*(name for name in self.state.groups if name.startswith(f"{option}=")))
        return chance

    def step(self, results: Iterable[tuple[str, bool]]) -> str | None:
        """Take one optimiser step's tasks and successes. Returns why the stage changed, if it did."""
        settings, state = self._settings, self.state
        state.steps_in_stage += 1
        by_task: dict[str, list[bool]] = {}
        for task, success in results:
            by_task.setdefault(task, []).append(success)
        for task, successes in by_task.items():
            steps = state.recent.setdefault(task, [])
            steps.append(successes)
            while sum(map(len, steps[1:])) >= settings.window:
                del steps[0]
        windows = {task: list(chain.from_iterable(steps)) for task, steps in state.recent.items()}
        rates = {task: fmean(window) for task, window in windows.items() if len(window) >= settings.window}
        state.peaks |= {task: max(rate, state.peaks.get(task, 0)) for task, rate in rates.items()}

        if state.stage > 0 and settings.demote_drop is not None:
            for task, rate in rates.items():
                if state.peaks[task] - rate >= settings.demote_drop:
                    self.state = CurriculumState(state.stage - 1, groups=state.groups)
                    return f"success on {task} fell from {state.peaks[task]:.2f} to {rate:.2f}"
        if state.stage + 1 == len(settings.stages):
            return None
        newest = self._newest()
        lowest = min(rates.get(task, -1) for task in newest)
        if settings.promote_at is not None and lowest >= settings.promote_at:
            reason = f"success on {', '.join(newest)} reached {lowest:.2f}"
        elif settings.stage_max_steps is not None and state.steps_in_stage >= settings.stage_max_steps:
            reason = f"the stage reached its cap of {settings.stage_max_steps} steps"
        else:
            return None
        state.stage, state.steps_in_stage = state.stage + 1, 0
        for task in self._newest():
            state.recent.pop(task, None)  # a stage is passed on rollouts played in it
        return reason

    def _newest(self) -> list[str]:
        """The tasks that this stage adds. Where it adds none, all of its tasks."""
        earlier = self._settings.stages[self.state.stage - 1] if self.state.stage else {}
        return sorted(self.mix.keys() - earlier.keys() or self.mix)
