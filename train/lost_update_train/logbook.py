"""Where a run's figures go: a progress bar, `metrics.jsonl` and wandb."""

import json
import os
from typing import Any

import wandb
from tqdm import tqdm

from lost_update_eval.jsonl import as_line, rewrite
from lost_update_eval.runs import FORMAT, Run

SAMPLE_EVERY = 10
"""Steps between the transcripts that go to wandb. The file has one for every step."""


def start_wandb(run: Run, args: Any, config: dict[str, Any]) -> None:
    """Ahead of Trainer's own callback, which would ask for a key."""
    if "wandb" in args.report_to and args.process_index == 0:
        init_wandb(dir=run.folder, name=args.run_name or run.folder.name, config=config)


def init_wandb(**options: Any) -> Any:
    """Offline where there is no key."""
    mode: Any = os.environ.get("WANDB_MODE", "online")
    if mode not in ("offline", "disabled") and not wandb.login(prompt=False, verify=False):
        mode = "offline"
    project = os.environ.get("WANDB_PROJECT", "lost-update-grpo")
    return wandb.init(project=project, mode=mode, settings=wandb.Settings(console="off", quiet=True), **options)


class Logbook:
    """Only the main process writes."""

    def __init__(self, run: Run, args: Any) -> None:
        self._run = run
        self._writes = args.process_index == 0
        self._wandb = self._writes and "wandb" in args.report_to
        self._bar = tqdm(total=args.max_steps, unit="step", disable=not self._writes, delay=1, smoothing=0.1)

    def start(self, step: int) -> None:
        """A resumed run plays the steps after its checkpoint again, so their old lines go."""
        if self._writes:
            rewrite(self._run.metrics, [line for line in self._run.read_metrics() if line["step"] <= step])
        self._bar.reset()
        self._bar.n = self._bar.last_print_n = self._bar.initial = step

    def step(self, line: dict[str, Any]) -> None:
        self._write(line, "train", line["tiers"], {"train/stage": line["stage"]})
        if self._wandb and "sample" in line and line["step"] % SAMPLE_EVERY == 1:
            sample = line["sample"] | {"completion": json.dumps(line["sample"]["completion"], indent=1)}
            table = wandb.Table(columns=list(sample), data=[list(sample.values())])
            wandb.log({"train/global_step": line["step"], "transcript": table})
        self._bar.set_postfix_str(f"stage {line['stage']}, {_rewards(line['tiers'])}", refresh=False)
        self._bar.update()

    def validation(self, line: dict[str, Any]) -> None:
        self._write(line, "validation", line["validation"], {"validation/reward": line["reward"]})
        self.note(f"Step {line['step']}: validation reward {line['reward']:.2f} ({_rewards(line['validation'])}).")

    def note(self, text: str) -> None:
        if self._writes:
            self._bar.write(text, file=self._bar.fp)

    def close(self) -> None:
        self._bar.close()

    def _write(self, line: dict[str, Any], prefix: str, tiers: dict[str, Any], more: dict[str, Any]) -> None:
        if self._writes:
            with self._run.metrics.open("a", encoding="utf-8") as file:
                file.write(as_line({"format": FORMAT, **line}))
        if self._wandb:
            flat = {f"{prefix}/{tier}/{name}": value for tier in tiers for name, value in tiers[tier].items()}
            wandb.log({"train/global_step": line["step"], **flat, **more})


def _rewards(tiers: dict[str, Any]) -> str:
    return ", ".join(f"{tier} {figures['reward']:.2f}" for tier, figures in tiers.items())
