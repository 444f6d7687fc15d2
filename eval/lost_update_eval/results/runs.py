"""The layout of a training run's folder."""

import json
from pathlib import Path
from typing import Any

from ..jsonl import check_format, read_lines

FORMAT = 1
CURRICULUM_STATE = "curriculum.json"
VALIDATION = "validation.json"
WARM_START_CHECK = "check.json"


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = folder / "run.json"
        self.config = folder / "config.yaml"
        self.metrics = folder / "metrics.jsonl"
        self.warm_start = folder / "warm-start"
        self.warm_start_checkpoints = folder / "warm-start-checkpoints"
        """There only until the warm start has finished."""
        self.corrected = folder / "corrected"
        """The adapter after `expert_steps`."""
        self.best = folder / "best"
        self.final = folder / "final"
        """There once the run has finished."""

    def earlier_final(self, step: int) -> Path:
        """Where `final` goes when a run that had ended at this step is extended."""
        return self.folder / f"final-{step}"

    def earlier_finals(self) -> dict[int, Path]:
        """By step."""
        steps = {folder.name.removeprefix("final-"): folder for folder in self.folder.glob("final-*")}
        return dict(sorted({int(step): folder for step, folder in steps.items() if step.isdecimal()}.items()))

    def exists(self) -> bool:
        return self.manifest.is_file()

    def has(self, recipe: str) -> bool:
        """Whether the folder holds a run of this shipped recipe."""
        return self.exists() and self.read_manifest().get("recipe") == recipe

    def read_manifest(self) -> dict[str, Any]:
        return check_format(json.loads(self.manifest.read_bytes()), FORMAT, str(self.manifest))

    def read_metrics(self) -> list[dict[str, Any]]:
        return [line for _, line in read_lines(self.metrics, FORMAT)] if self.metrics.is_file() else []

    def checkpoints(self) -> dict[int, Path]:
        return whole_checkpoints(self.folder, CURRICULUM_STATE)

    def adapters(self) -> list[Path]:
        numbered = (*self.checkpoints().values(), *self.earlier_finals().values())
        return [path for path in (self.warm_start, self.corrected, *numbered, self.final, self.best) if path.is_dir()]


def whole_checkpoints(parent: Path, *also_needed: str) -> dict[int, Path]:
    """By step. Trainer writes its state last."""
    found = {}
    for folder in parent.glob("checkpoint-*"):
        try:
            step = json.loads((folder / "trainer_state.json").read_bytes())["global_step"]
        except (OSError, ValueError):
            continue
        if all((folder / name).is_file() for name in ("adapter_model.safetensors", "scheduler.pt", *also_needed)):
            found[step] = folder
    return dict(sorted(found.items()))
