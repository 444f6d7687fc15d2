"""Where a run's metrics go: a progress bar, `metrics.jsonl` and wandb."""

import json
import os
import re
import secrets
from typing import Any
from unittest.mock import patch

import wandb
from tqdm import tqdm
from transformers.integrations import WandbCallback

from lost_update_env.terminal import say
from lost_update_eval.jsonl import as_line, check_format, replace_text, rewrite
from lost_update_eval.results.runs import FORMAT, Run

from ..settings.recipe import Recipe
from .local_names import public_config, public_value, public_variations

SAMPLE_EVERY = 5
"""Steps between the transcripts that go to wandb. It is odd, since two kinds of sample take turns."""
WANDB_ID = "wandb.json"
_WITHHELD: dict[str, Any] = {
    "x_disable_meta": True,
    "disable_git": True,
    "save_code": False,
    "host": "",
    "program": "lost-update",
}
"""What wandb would gather by itself: the command line, paths, the user's and the machine's names, and the git diff."""


def start_wandb(run: Run, args: Any, config: dict[str, Any]) -> None:
    """Ahead of Trainer's own callback, which would ask for a key."""
    if "wandb" in args.report_to and args.process_index == 0:
        name = public_value("name", args.run_name or os.environ.get("WANDB_NAME") or run.folder.name)
        init_wandb(dir=run.folder, name=name, config=public_config(config), id=_wandb_id(run), resume="allow")


class PublicWandbCallback(WandbCallback):  # type: ignore[misc]
    """Trainer's own adds its arguments and the model's and the adapter's configs to the run's, with their paths."""

    def setup(self, args: Any, state: Any, model: Any, **kwargs: Any) -> None:
        if wandb.run is None:  # another process, or a script of the user's
            super().setup(args, state, model, **kwargs)
            return
        with patch.object(wandb, "config", type(wandb.config)()) as added:
            super().setup(args, state, model, **kwargs)
        wandb.config.update(public_config(added.as_dict()), allow_val_change=True)


def _wandb_id(run: Run) -> str:
    """One for the whole run, however often it goes on."""
    file = run.folder / WANDB_ID
    if not file.is_file():
        # A run may have logged without this file. wandb names its folders [offline-]run-DATE_TIME-ID.
        logged = sorted(folder.name.split("run-", 1)[1] for folder in run.folder.glob("wandb/*run-*_*-*"))
        first = logged[0].partition("-")[2] if logged else secrets.token_hex(6)
        replace_text(file, json.dumps({"format": FORMAT, "id": os.environ.get("WANDB_RUN_ID") or first}) + "\n")
    return os.environ.get("WANDB_RUN_ID") or str(check_format(json.loads(file.read_bytes()), FORMAT, str(file))["id"])


def init_wandb(**options: Any) -> Any:
    """Offline where there is no key, or wandb cannot be used."""
    options["settings"] = wandb.Settings(console="off", quiet=True, **_WITHHELD)
    options["project"] = os.environ.get("WANDB_PROJECT", "lost-update-grpo")
    mode: Any = os.environ.get("WANDB_MODE", "online")
    if mode in ("offline", "disabled"):
        return wandb.init(mode=mode, **options)
    try:
        if wandb.login(prompt=False, verify=True):
            return wandb.init(mode=mode, **options)
    except wandb.Error as error:
        say(f"wandb is offline: {_without_key(str(error))}\n`wandb sync` uploads {options['dir']}/wandb later.")
        wandb.teardown()  # an init that failed keeps the id in use
    return wandb.init(mode="offline", **options)


def _without_key(text: str) -> str:
    """A server's refusal may quote the key that it was sent."""
    return re.sub(r"[\w-]{40,}", "[key]", " ".join(text.split()))[:300]


class MetricsLogger:
    """Only the main process writes."""

    def __init__(self, run: Run, args: Any, recipe: Recipe) -> None:
        self._run = run
        self._writes = args.process_index == 0
        self._wandb = self._writes and "wandb" in args.report_to
        self._transcripts = self._wandb and (recipe.log_documents or not recipe.documents)
        self._bar = tqdm(total=args.max_steps, unit="step", disable=not self._writes, delay=1, smoothing=0.1)

    def start(self, step: int) -> None:
        """A resumed run plays the steps after its checkpoint again, so their old lines go."""
        if self._writes:
            rewrite(self._run.metrics, [line for line in self._run.read_metrics() if line["step"] <= step])
        self._bar.reset()
        self._bar.n = self._bar.last_print_n = self._bar.initial = step

    def step(self, line: dict[str, Any]) -> None:
        self._write(line, "train", line["tiers"], {"train/stage": line["stage"]})
        if self._transcripts and "sample" in line and line["step"] % SAMPLE_EVERY == 1:
            sample = line["sample"] | {"completion": json.dumps(line["sample"]["completion"], indent=1)}
            table = wandb.Table(columns=list(sample), data=[list(sample.values())])
            wandb.log({"train/global_step": line["step"], "transcript": table})
        if line["tiers"]:  # with `steps_per_generation`, most steps play nothing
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
            parts = tiers | public_variations(line.get("variations", {}))
            flat = {f"{prefix}/{tier}/{name}": value for tier, own in parts.items() for name, value in own.items()}
            wandb.log({"train/global_step": line["step"], **flat, **more})


def _rewards(tiers: dict[str, Any]) -> str:
    return ", ".join(f"{tier} {metrics['reward']:.2f}" for tier, metrics in tiers.items())
