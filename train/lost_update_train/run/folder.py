"""Starting a run's folder."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from transformers import TrainerCallback

from lost_update_env import Options
from lost_update_env.generate.own_files.library import read_library
from lost_update_env.options import RULES_VERSION
from lost_update_eval.jsonl import replace_text
from lost_update_eval.results.runs import FORMAT, Run
from lost_update_eval.results.trained_on import save_trained_on, trained_on
from lost_update_eval.software import source_commit, versions
from lost_update_runtime.weights import folder_of

from ..settings.cards import AUTO
from ..settings.inputs import training_inputs
from ..settings.plan import Plan
from ..settings.recipe import game_options
from .best import rewind_best
from .resume import circumstances

PACKAGES = ("torch", "transformers", "trl", "peft", "accelerate", "datasets")


def open_run(run: Run, plan: Plan) -> None:
    """Record the config and the versions, and clear away what a kill left of the steps that will be taken again."""
    whole = run.checkpoints()
    for folder in run.folder.glob("checkpoint-*"):
        if folder not in whole.values() and folder.name.removeprefix("checkpoint-").isdigit():
            shutil.rmtree(folder)
    rewind_best(run, max(whole, default=0))
    if run.final.is_dir():  # the run is being extended
        run.final.rename(run.earlier_final(run.read_manifest()["config"]["max_steps"]))
    packages = (*PACKAGES, "vllm") if plan.args.use_vllm else PACKAGES
    origin: dict[str, Any] = (
        run.read_manifest() if whole else {"commit": source_commit(), "versions": versions(packages)}
    )
    manifest = {
        "format": FORMAT,
        "config": plan.config.flat(),
        "recipe": plan.config.shipped_recipe,
        "user_keys": sorted(plan.config.user_keys),
        "fitted_keys": sorted(plan.config.fitted_keys),
        **circumstances(plan),
        "inputs": training_inputs(plan.recipe),
        "trained_on": sorted({*_trained_on(plan), *origin.get("trained_on", ())}),
        "rules_version": RULES_VERSION,
        "commit": origin["commit"],
        "versions": origin["versions"],
    }
    replace_text(run.manifest, json.dumps(manifest, indent=2) + "\n")
    replace_text(run.config, config_text(plan))


def _trained_on(plan: Plan) -> list[str]:
    """The fingerprints of the user's documents that this run trains on, and that its starting weights have."""
    game = game_options(plan.recipe)
    own = {each.fingerprint for each in read_library(game).splits["train"]} if game.documents else set()
    starts = (plan.weights.adapter, folder_of(plan.weights.base))  # the base may have an adapter merged into it
    return sorted(own.union(*(trained_on(start, Options()) for start in starts)))


@dataclass
class TrainedOnInCheckpoints(TrainerCallback):  # type: ignore[misc]
    """A checkpoint is an adapter too, and may be copied out of its run."""

    run: Run

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if control.should_save and args.should_save:
            save_trained_on(Path(args.output_dir) / f"checkpoint-{state.global_step}", like=self.run.final)


def config_text(plan: Plan) -> str:
    """What `--config` takes. A card that a dry run named is no part of that."""
    card = {"card": AUTO} if plan.fit else {}
    return yaml.safe_dump(plan.config.flat() | card, sort_keys=False, default_flow_style=None)
