"""A training run, from the command line to the final adapter."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from datasets import Dataset
from transformers import PrinterCallback, ProgressCallback

from lost_update_env import BASELINES, make_env, opening_messages
from lost_update_eval.errors import reported
from lost_update_eval.evaluation import sole_writer, tasks_for
from lost_update_eval.plugins import load_scenarios
from lost_update_eval.results.runs import Run
from lost_update_eval.runtime.cpu import keep_freed_memory, use_all_cores
from lost_update_eval.runtime.weights import Weights
from lost_update_eval.terminal import printable, quiet_libraries, say

from .lora import gathered, load_policy, save_adapter
from .rl.callback import Coach
from .rl.colocated import ColocatedVllm
from .rl.curriculum import Curriculum
from .rl.environments import episode_row, factories
from .rl.rival import ModelRival
from .rl.trainer import LostUpdateTrainer
from .run.folder import config_text, open_run
from .run.logger import start_wandb
from .run.resume import CurrentSchedule, check_continuable, is_extended, with_stored_settings
from .settings.config import load_config, parse_flags
from .settings.plan import Plan, check_gpu, make_plan
from .settings.recipe import game_options, tiers_of
from .sft.warm_start import warm_start

GPU_RECIPE, CPU_RECIPE = "qwen3-1.7b", "cpu"


def main(argv: Sequence[str] | None = None, prog: str = "train/grpo.py") -> None:
    quiet_libraries()
    with reported():
        load_scenarios()
        name, dry_run, overrides = parse_flags(list(sys.argv[1:] if argv is None else argv), prog)
        leader = os.environ.get("RANK", "0") == "0"
        if name is None:
            check_gpu()
            name = GPU_RECIPE if torch.cuda.is_available() else CPU_RECIPE
            if name == CPU_RECIPE and leader:
                say(f"No GPU was found, so this runs the CPU recipe (--config {CPU_RECIPE}).")
        config, kept = with_stored_settings(load_config(name, overrides))
        if kept and leader:
            say(f"The run keeps its own {', '.join(kept)}. For the recipe's values, pass another --output_dir.")
        plan = make_plan(config)
        if dry_run:
            print(config_text(plan), printable(first_episode(plan)), sep="\n")
        else:
            train(plan)


def first_episode(plan: Plan) -> str:
    """The run's first episode as the oracle plays it, in the tokens that the model will see."""
    tier, seed = Curriculum(plan.recipe, plan.args.seed).episode(0)
    env = make_env(tier, **vars(game_options(plan.recipe)))
    env.reset(seed)
    ids = plan.chat.transcript(BASELINES["oracle"], env).ids
    return f"# The first episode ({tier}, seed {seed}), as the oracle plays it:\n{plan.chat.tokenizer.decode(ids)}"


def train(plan: Plan) -> None:
    _train(plan)
    # The trainers must go first. If DDP's reducer is the last to hold a Gloo group, it joins the group's threads while
    # it holds the GIL, for which they may be waiting, and the process never exits.
    gc.collect()
    PartialState().destroy_process_group()


def _train(plan: Plan) -> None:
    args, recipe, chat = plan.args, plan.recipe, plan.chat
    run = Run(Path(args.output_dir))
    leader = args.process_index == 0
    processes = PartialState()
    check_continuable(run, plan)
    if run.final.is_dir() and not is_extended(run, plan):
        if leader:
            say(f"{run.folder} has finished already. Raise --max_steps to go on, or pass another --output_dir.")
        return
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

        if recipe.warm_start_steps and not run.warm_start.is_dir():
            warm_start(load_policy(plan.weights, recipe, args.seed), chat, recipe, args, run)
            processes.wait_for_everyone()
        start = Weights(plan.weights.base, run.warm_start) if recipe.warm_start_steps else plan.weights
        checkpoint = next(reversed(run.checkpoints().values()), None)
        # Not left to Trainer: where TRL has saved a reference adapter in a subfolder, it loads nothing else.
        model = load_policy(Weights(start.base, checkpoint) if checkpoint else start, recipe, args.seed)

        if args.max_steps:
            if checkpoint and leader:
                say(f"Continuing from {checkpoint}.")
            trainer = build_trainer(plan, model, Coach(recipe, args, chat, run, checkpoint))
            trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        with gathered(model):
            if leader:
                save_adapter(model, chat, run.final)
        if leader:
            best = f", and the best on validation in {run.best}" if run.best.is_dir() else ""
            say(f"The final adapter is in {run.final}{best}.")


def build_trainer(plan: Plan, model: Any, coach: Coach) -> LostUpdateTrainer:
    args, recipe, options = plan.args, plan.recipe, game_options(plan.recipe)
    # One pass over numbered slots. The curriculum turns a slot into an episode only when its turn comes.
    batches = -(-args.max_steps * args.gradient_accumulation_steps // args.steps_per_generation)
    slots = range(batches * args.generation_batch_size // args.num_generations)
    held_out = tasks_for("validation", tiers_of(recipe), recipe.validation_episodes)
    colocate = args.use_vllm and args.vllm_mode == "colocate"
    trainer = LostUpdateTrainer(
        model,
        args=args,
        processing_class=plan.chat.tokenizer,
        environment_factory=factories(tiers_of(recipe), options),
        train_dataset=Dataset.from_dict({"prompt": [opening_messages()] * len(slots), "slot": slots}),
        eval_dataset=Dataset.from_list([episode_row(task.tier, task.seed, options) for task in held_out]),
        callbacks=[coach, CurrentSchedule()],
        colocated=ColocatedVllm(model, plan.weights.base, args) if colocate else None,
        speed=recipe,
        choose_episode=coach.choose_episode,
        on_rollouts=coach.collect,
        prepare_rows=ModelRival(plan, model, coach.rival_counts) if recipe.rival else list,
    )
    for printer in (ProgressCallback, PrinterCallback):  # they print some forty figures at every step
        trainer.remove_callback(printer)
    return trainer
