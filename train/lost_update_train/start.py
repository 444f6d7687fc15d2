"""What train/grpo.py does ahead of training: its flags, a dry run, and the run's folder."""

import gc
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState

from lost_update_env import BASELINES
from lost_update_env.terminal import printable, quiet_libraries
from lost_update_eval.locks import sole_writer
from lost_update_eval.plugins import load_scenarios
from lost_update_eval.results.runs import Run
from lost_update_runtime.cpu import keep_freed_memory, use_all_cores
from lost_update_runtime.weights import is_withheld

from .rl.colocated import end_process_groups
from .rl.curriculum import Curriculum
from .run.folder import config_text, open_run
from .run.logger import start_wandb
from .run.resume import check_continuable, is_extended, with_stored_settings
from .settings.cards import AUTO, NONE, check_free
from .settings.config import load_config, parse_flags
from .settings.plan import Plan, announce, check_gpu, make_plan
from .settings.recipe import game_mix

GPU_RECIPE, STAND_IN_RECIPE, CPU_RECIPE = "qwen3-1.7b", "granite-4.0-350m", "cpu"


def plan_from_flags(argv: Sequence[str] | None, prog: str) -> Plan | None:
    """None for a dry run, which this prints."""
    quiet_libraries()
    load_scenarios()
    name, dry_run, overrides = parse_flags(list(sys.argv[1:] if argv is None else argv), prog)
    if name is None:
        name, why = default_recipe(overrides)
        if why:
            announce(f"{why}, so this runs --config {name}.")
    config, kept = with_stored_settings(load_config(name, overrides))
    if kept:
        announce(f"The run keeps its own {', '.join(kept)}. For the recipe's values, pass another --output_dir.")
    plan = make_plan(config, dry_run)
    if dry_run:
        print(*(printable(f"# {note}") for note in plan.notes), config_text(plan), sep="\n")
        print(printable(first_episode(plan)))
        return None
    for note in plan.notes:
        announce(note)
    return plan


def default_recipe(overrides: Mapping[str, Any]) -> tuple[str, str | None]:
    """And why, if it is not the usual one."""
    if str(overrides.get("card", AUTO)).lower() in (AUTO, NONE):
        check_gpu()
        if not torch.cuda.is_available():
            return CPU_RECIPE, "No GPU was found"
    config = load_config(GPU_RECIPE, overrides)
    if config.user_keys & {"model_name_or_path", "adapter"} or Run(Path(config.grpo["output_dir"])).has(GPU_RECIPE):
        return GPU_RECIPE, None
    if (run := Run(Path(load_config(STAND_IN_RECIPE, overrides).grpo["output_dir"]))).has(STAND_IN_RECIPE):
        return STAND_IN_RECIPE, f"{run.folder} has started"
    if is_withheld(model := config.recipe.model_name_or_path):
        return STAND_IN_RECIPE, f"The Hub refuses {model}"
    return GPU_RECIPE, None


def first_episode(plan: Plan) -> str:
    """The run's first episode as the oracle plays it, in the tokens that the model will see."""
    tier, seed = Curriculum(plan.recipe, plan.args.seed).episode(0)
    ids = plan.chat.transcript(BASELINES["oracle"], game_mix(plan.recipe).started(tier, seed)).ids
    return f"# The first episode ({tier}, seed {seed}), as the oracle plays it:\n{plan.chat.tokenizer.decode(ids)}"


def running(plan: Plan, train: Callable[[Plan, Run], None]) -> None:
    """Calls `train` while it holds the run's folder, unless the run has finished."""
    _in_folder(plan, train)
    # The trainers must go first. If DDP's reducer is the last to hold a Gloo group, it joins the group's threads while
    # it holds the GIL, for which they may be waiting, and the process never exits.
    gc.collect()
    if plan.args.use_vllm:
        end_process_groups()
    PartialState().destroy_process_group()


def _in_folder(plan: Plan, train: Callable[[Plan, Run], None]) -> None:
    args, recipe = plan.args, plan.recipe
    run = Run(Path(args.output_dir))
    leader = args.process_index == 0
    processes = PartialState()
    check_continuable(run, plan)
    if run.final.is_dir() and not is_extended(run, plan):
        announce(f"{run.folder} has finished already. Raise --max_steps to go on, or pass another --output_dir.")
        return
    if plan.fit:
        check_free(args.device, plan.fit.total)
    processes.wait_for_everyone()
    with sole_writer(run.folder, "train") if leader else nullcontext():
        if leader:
            open_run(run, plan)
        processes.wait_for_everyone()
        if args.use_cpu:
            keep_freed_memory()
            use_all_cores(recipe.cpu_threads)
        if args.max_steps:
            start_wandb(run, args, plan.config.flat())
        train(plan, run)
        processes.wait_for_everyone()
        best = f", and the best on validation in {run.best}" if run.best.is_dir() else ""
        announce(f"The final adapter is in {run.final}{best}.")
