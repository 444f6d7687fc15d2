"""Starting a run's folder."""

import json
import platform
import shutil
import subprocess
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

import yaml

from lost_update_eval.jsonl import replace_text
from lost_update_eval.results.runs import FORMAT, Run
from lost_update_eval.shipped import shipped

from ..settings.plan import Plan
from .best import rewind_best
from .resume import circumstances

PACKAGES = ("lost-update-grpo", "torch", "transformers", "trl", "peft", "accelerate", "datasets")


def open_run(run: Run, plan: Plan) -> None:
    """Record the config and the versions, and clear away what a kill left of the steps that will be taken again."""
    whole = run.checkpoints()
    for folder in run.folder.glob("checkpoint-*"):
        if folder not in whole.values() and folder.name.removeprefix("checkpoint-").isdigit():
            shutil.rmtree(folder)
    rewind_best(run, max(whole, default=0))
    if run.final.is_dir():  # the run is being extended
        run.final.rename(run.final.with_name(f"final-{run.read_manifest()['config']['max_steps']}"))
    origin = run.read_manifest() if whole else {"commit": source_commit(), "versions": _versions(plan)}
    manifest = {
        "format": FORMAT,
        "config": plan.config.flat(),
        "recipe": plan.config.shipped_recipe,
        "user_keys": sorted(plan.config.user_keys),
        **circumstances(plan),
        "commit": origin["commit"],
        "versions": origin["versions"],
    }
    replace_text(run.manifest, json.dumps(manifest, indent=2) + "\n")
    replace_text(run.config, config_text(plan))


def _versions(plan: Plan) -> dict[str, str]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    if plan.args.use_vllm:
        import vllm  # some builds are distributed under another name

        versions["vllm"] = vllm.__version__
    return versions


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
