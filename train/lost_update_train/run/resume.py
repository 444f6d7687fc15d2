"""Deciding whether the run in a folder can go on under this command, and with which settings."""

from dataclasses import MISSING, fields, replace
from pathlib import Path
from typing import Any

from torch.optim.lr_scheduler import LambdaLR
from transformers import TrainerCallback
from trl import GRPOConfig

from lost_update_env import Options
from lost_update_env.errors import BadInput
from lost_update_env.generate.own_files.library import read_library
from lost_update_env.tools.tool_set import resolved
from lost_update_eval.results.changes import refuse_changes
from lost_update_eval.results.runs import Run
from lost_update_eval.results.trained_on import trained_on
from lost_update_runtime.weights import find_weights, model_digest

from ..settings.config import Config
from ..settings.inputs import comparable, training_inputs
from ..settings.plan import Plan, announce
from ..settings.recipe import Recipe, SpeedSettings, game_mix, game_options

MAY_CHANGE = {
    *(each.name for each in fields(SpeedSettings)),
    *("gradient_checkpointing", "gradient_checkpointing_kwargs", "per_device_eval_batch_size"),
    *("torch_empty_cache_steps", "ddp_backend", "ddp_timeout", "dataloader_num_workers", "dataloader_pin_memory"),
    *("vllm_gpu_memory_utilization", "vllm_tensor_parallel_size", "vllm_enable_sleep_mode", "vllm_mode"),
    *("vllm_server_base_url", "vllm_server_host", "vllm_server_port", "vllm_server_timeout", "vllm_group_port"),
    *("card", "check_warm_start", "log_documents", "output_dir", "save_steps", "save_strategy", "save_total_limit"),
    *("report_to", "run_name", "project", "log_level", "log_completions", "num_completions_to_print", "disable_tqdm"),
}
"""These change where a run goes, how fast, and what it logs, and not what it learns."""

_IDENTITY = {"model_name_or_path", "adapter", "thinking", "documents", "documents_digest", "rival"}
"""A recipe that differs in these is another recipe, and no later version of the same one."""
_DEFAULTS = {each.name: each.default for each in fields(GRPOConfig) + fields(Recipe) if each.default is not MISSING}


def has_started(run: Run) -> bool:
    """Whether the folder holds anything that training made."""
    return any(path.is_dir() or (path.is_file() and path.stat().st_size) for path in _made_by_training(run))


def _made_by_training(run: Run) -> list[Path]:
    adapters = (run.corrected, run.best, run.final)
    return [*run.folder.glob("checkpoint-*"), run.warm_start, run.warm_start_checkpoints, *adapters, run.metrics]


def with_stored_settings(config: Config) -> tuple[Config, list[str]]:
    """A run keeps the values that it took from a shipped recipe or a default, which an upgrade may have changed.

    Also returns a line for each such value that the recipe now has otherwise.
    """
    run = Run(Path(config.grpo["output_dir"]))
    if not (run.exists() and has_started(run)):
        return config, []
    manifest = run.read_manifest()
    config = _with_stored_split(config, manifest.get("documents_digest"))
    if manifest.get("recipe", config.shipped_recipe) != config.shipped_recipe:
        return config, []
    kept = config.keeping(manifest["config"], but=(*manifest.get("user_keys", ()), *MAY_CHANGE, *_IDENTITY))
    stored, current, fitted = _DEFAULTS | manifest["config"], config.flat(), frozenset(manifest.get("fitted_keys", ()))
    differing = [
        f"{key} {stored.get(key)} (the recipe now has {current[key]})"
        for key in sorted(kept.stored_keys - fitted)
        if current.get(key) not in (None, "auto", stored.get(key))
    ]
    return replace(kept, fitted_keys=fitted), differing


def _with_stored_split(config: Config, digest: str | None) -> Config:
    if digest is None or config.recipe.documents is None or config.recipe.documents_digest:
        return config
    now = game_options(config.recipe)
    fitting = resolved(replace(now, documents_digest=None), [digest])
    return config if fitting == now else config.having(documents_digest=digest)


def check_continuable(run: Run, plan: Plan) -> None:
    """Refuse a folder whose contents this run would replace or contradict."""
    if not run.exists():
        if taken := [path.name for path in (*_made_by_training(run), run.config) if path.exists()]:
            raise BadInput(f"{run.folder} is no run, but holds {', '.join(taken)}: pass another --output_dir")
        return
    if not has_started(run):
        return
    manifest, found = run.read_manifest(), circumstances(plan)
    free = MAY_CHANGE | ({"max_steps"} if is_extended(run, plan) else set())
    free |= {"lora_r", "lora_alpha"} if plan.weights.adapter else set()  # its own hold, whatever was stored
    free |= {"documents_digest"} if _has_its_documents(manifest, plan) else set()
    stored = manifest["config"] | {key: manifest.get(key, now) for key, now in found.items()}
    was, now = (_DEFAULTS | side | dict.fromkeys(free) for side in (stored, plan.config.flat() | found))
    remedy = "pass another --output_dir"
    refuse_changes(f"{run.folder} holds a run with another config", was, now, remedy)
    inputs = comparable(manifest.get("inputs", {}), training_inputs(plan.recipe))
    refuse_changes(f"{run.folder} holds a run whose files have changed", *inputs, f"restore them, or {remedy}")
    steps = stored["max_steps"]
    if is_extended(run, plan) and run.final.is_dir() and steps and steps not in run.checkpoints():
        raise BadInput(
            f"{run.folder} kept no checkpoint of its last step. To train its adapter further in a new run, pass "
            f"--adapter {run.final} --warm_start_steps 0 --output_dir {run.folder}-more"
        )


def _has_its_documents(manifest: dict[str, Any], plan: Plan) -> bool:
    """Whether a run of earlier rules, which gave a folder another digest, still has each file that it trained on."""
    if "rules_version" in manifest or not (plan.recipe.documents and manifest.get("trained_on")):
        return False
    library = read_library(game_options(plan.recipe))
    return set(manifest["trained_on"]) <= library.fingerprints | trained_on(plan.weights.adapter, Options())


def is_extended(run: Run, plan: Plan) -> bool:
    """Whether `max_steps` is above what the folder's run was given."""
    return run.exists() and bool(plan.args.max_steps > run.read_manifest()["config"]["max_steps"])


def latest(checkpoints: dict[int, Path]) -> Path | None:
    """The one to continue from."""
    if checkpoint := next(reversed(checkpoints.values()), None):
        announce(f"Continuing from {checkpoint}.")
    return checkpoint


def circumstances(plan: Plan) -> dict[str, Any]:
    """What decides a run's course besides its config and `training_inputs`, such as weights from the Hub."""
    rival, start = plan.recipe.frozen_rival, plan.weights
    return {
        "processes": plan.args.world_size,
        "documents_digest": game_options(plan.recipe).documents_digest,
        "dialect_digests": sorted({each.dialect_digest or "" for each in game_mix(plan.recipe).variants} - {""}),
        "base_weights": model_digest(start.base),
        "starting_adapter": start.digest() if start.adapter else None,
        "rival_weights": find_weights(rival).digest() if rival else None,
    }


class CurrentSchedule(TrainerCallback):  # type: ignore[misc]
    """Trainer takes `save_steps` and the next step's learning rate from the checkpoint, and not from its arguments."""

    def on_train_begin(self, args: Any, state: Any, control: Any, optimizer: Any, lr_scheduler: Any, **_: Any) -> None:
        state.compute_steps(args, state.max_steps)
        if isinstance(lr_scheduler, LambdaLR):  # a decay to 0 at the old `max_steps` would waste the next step
            rates = zip(optimizer.param_groups, lr_scheduler.base_lrs, lr_scheduler.lr_lambdas, strict=True)
            for group, peak, factor in rates:
                group["lr"] = peak * factor(state.global_step)
