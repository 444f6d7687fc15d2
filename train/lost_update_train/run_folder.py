"""Starting a run's folder, and deciding whether an existing one can be continued."""

import json
import platform
import shutil
import subprocess
from dataclasses import MISSING, fields
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

import yaml
from trl import GRPOConfig

from lost_update_eval.errors import BadInput
from lost_update_eval.jsonl import replace_text
from lost_update_eval.runs import FORMAT, Run
from lost_update_eval.shipped import installed, shipped
from lost_update_eval.weights import find_weights

from .plan import Plan
from .policy import recover_adapter
from .recipe import SELF, Recipe, game_options

MAY_CHANGE = ("output_dir", "cpu_threads", "token_budget")
"""These change where and how fast a run goes, and not what it learns."""
PACKAGES = ("lost-update-grpo", "torch", "transformers", "trl", "peft", "accelerate", "datasets")


def check_continuable(run: Run, plan: Plan) -> None:
    """Refuse a folder whose contents this run would replace or contradict."""
    owned = [*run.folder.glob("checkpoint-*"), run.metrics, run.best, run.final]
    owned += [run.warm_start, run.warm_start_checkpoints]
    if not run.exists():
        if taken := [path.name for path in (*owned, run.config) if path.exists()]:
            raise BadInput(f"{run.folder} is no run, but holds {', '.join(taken)}: pass another --output_dir")
        return
    if not any(path.is_dir() or (path.is_file() and path.stat().st_size) for path in owned):
        return  # it stopped before its first step
    stored = run.read_manifest()
    circumstances = _circumstances(plan)
    old = stored["config"] | {key: stored.get(key) for key in circumstances}
    new = plan.config.flat() | circumstances
    defaults = {each.name: each.default for each in fields(GRPOConfig) + fields(Recipe) if each.default is not MISSING}
    pairs = {key: [side.get(key, defaults.get(key)) for side in (old, new)] for key in sorted(old | new)}
    changes = [
        f"{key} was {was}, now {now}" for key, (was, now) in pairs.items() if was != now and key not in MAY_CHANGE
    ]
    if changes:
        raise BadInput(
            f"{run.folder} holds a run with another config ({'; '.join(changes)}): pass another --output_dir"
        )


def _circumstances(plan: Plan) -> dict[str, Any]:
    """What decides a run's course besides its config."""
    rival = plan.recipe.rival
    return {
        "processes": plan.args.world_size,
        "documents_digest": game_options(plan.recipe).documents_digest,
        "rival_weights": find_weights(rival).digest() if rival and rival != SELF else None,
    }


def open_run(run: Run, plan: Plan) -> None:
    """Record the config and the versions, and clear away checkpoints that a kill left half written."""
    recover_adapter(run.best)
    whole = run.checkpoints().values()
    for folder in run.folder.glob("checkpoint-*"):
        if folder not in whole and folder.name.removeprefix("checkpoint-").isdigit():
            shutil.rmtree(folder)
    if not whole:
        packages = (*PACKAGES, *(["vllm"] if installed("vllm") else []))
        manifest = {
            "format": FORMAT,
            "config": plan.config.flat(),
            **_circumstances(plan),
            "commit": source_commit(),
            "versions": {"python": platform.python_version()} | {name: version(name) for name in packages},
        }
        replace_text(run.manifest, json.dumps(manifest, indent=2) + "\n")
    replace_text(run.config, config_text(plan))


def config_text(plan: Plan) -> str:
    return yaml.safe_dump(plan.config.flat(), sort_keys=False, default_flow_style=None)


def source_commit() -> str | None:
    """The commit of the checkout, or the one that pip installed from a git URL. A plain wheel has none."""
    root: Path = shipped("")
    if (root / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    origin: dict[str, Any] = json.loads(distribution(PACKAGES[0]).read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")  # type: ignore[no-any-return]
