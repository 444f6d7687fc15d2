"""The adapter that a name stands for, and what is known of its training."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from lost_update_env.errors import BadInput
from lost_update_eval.results.runs import VALIDATION, Run
from lost_update_runtime.weights import CHAT_SETTINGS, Weights, find_weights

from .hub import TRAINING_CONFIG

if TYPE_CHECKING:
    from lost_update_runtime.chat import Chat

GRPO_STEPS = "grpo_steps"
"""In the settings of a published adapter: its `Origin.step`."""


@dataclass(frozen=True)
class Origin:
    weights: Weights
    folder: Path
    """Where its evaluation is looked for: its run's folder, or else its own."""
    run: Run | None = None
    config: dict[str, Any] | None = None
    """None for an adapter that comes with no record of its training."""
    step: int = 0
    """After the warm start. The expert's steps come first, and then GRPO's."""

    @property
    def expert_steps(self) -> int:
        return min(self.step, int((self.config or {}).get("expert_steps", 0)))

    @property
    def grpo_steps(self) -> int:
        return self.step - self.expert_steps

    @cached_property
    def digest(self) -> str:
        return self.weights.digest()

    @cached_property
    def chat(self) -> "Chat":
        from lost_update_runtime.models import load_chat  # which loads torch

        return load_chat(self.weights)


def origin_of(name: str) -> Origin:
    """A run stands for its best adapter on validation. One without validation has only its final adapter."""
    if (run := Run(Path(name))).exists():
        if not (chosen := next(filter(Path.is_dir, (run.best, run.final)), None)):
            raise BadInput(f"{run.folder} has no adapter to publish yet: it has been neither validated nor finished")
        name = str(chosen)
    weights = find_weights(name)
    if (adapter := weights.adapter) is None:
        raise BadInput(f"{name} is a whole model, and neither a run nor an adapter")
    run = Run(adapter.resolve().parent)
    if run.exists() and adapter.resolve() in run.adapters():
        config = run.read_manifest()["config"]
        numbered = (*run.checkpoints().items(), *run.earlier_finals().items(), (0, run.warm_start))
        steps = {folder: step for step, folder in numbered} | {run.corrected: config.get("expert_steps", 0)}
        return Origin(weights, adapter.parent, run, config, steps.get(adapter.resolve(), _step(adapter, config)))
    if (adapter / TRAINING_CONFIG).is_file():  # it has been published before
        config = yaml.safe_load((adapter / TRAINING_CONFIG).read_bytes())
        if isinstance(config, dict) and {"stages", "max_steps", "size"} <= config.keys():
            return Origin(weights, adapter, None, config, _step(adapter, config))
    return Origin(weights, adapter)


def _step(adapter: Path, config: dict[str, Any]) -> int:
    settings, validation = adapter / CHAT_SETTINGS, adapter / VALIDATION
    if settings.is_file() and GRPO_STEPS in (stored := json.loads(settings.read_bytes())):
        return int(stored[GRPO_STEPS])
    return int(json.loads(validation.read_bytes())["step"] if validation.is_file() else config["max_steps"])
