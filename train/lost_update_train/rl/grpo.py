"""The GRPO phase: building the trainer, and running it from the last checkpoint."""

import math
from typing import Any

from datasets import Dataset
from transformers import PrinterCallback, ProgressCallback

from lost_update_env import opening_messages
from lost_update_eval.evaluation import episode_keys
from lost_update_eval.results.runs import Run
from lost_update_eval.runtime.weights import Weights
from lost_update_eval.terminal import say

from ..anchor import Anchor
from ..lora import gathered, load_policy, save_adapter
from ..run.resume import CurrentSchedule
from ..settings.plan import Plan
from ..settings.recipe import game_mix, tiers_of
from .callback import CurriculumCallback
from .colocated import ColocatedVllm
from .rival import ModelRival
from .trainer import LostUpdateTrainer


def grpo(plan: Plan, run: Run, start: Weights) -> None:
    """Train `start` into the run's final adapter. With `max_steps` at 0, that is a copy of it."""
    args, recipe = plan.args, plan.recipe
    checkpoint = next(reversed(run.checkpoints().values()), None)
    # Not left to Trainer: where TRL has saved a reference adapter in a subfolder, it loads nothing else.
    model = load_policy(Weights(start.base, checkpoint) if checkpoint else start, recipe, args.seed)
    if args.max_steps:
        if checkpoint and args.process_index == 0:
            say(f"Continuing from {checkpoint}.")
        trainer = build_trainer(plan, model, CurriculumCallback(recipe, args, plan.chat, run, checkpoint))
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    with gathered(model):
        if args.process_index == 0:
            save_adapter(model.bfloat16() if recipe.final_dtype == "bfloat16" else model, plan.chat, run.final)


def build_trainer(plan: Plan, model: Any, callback: CurriculumCallback) -> LostUpdateTrainer:
    args, recipe = plan.args, plan.recipe
    # One pass over numbered slots. The curriculum turns a slot into an episode only when its turn comes.
    batches = math.ceil(args.max_steps * args.gradient_accumulation_steps / args.steps_per_generation)
    slots = range(batches * args.generation_batch_size // args.num_generations)
    held_out = episode_keys("validation", tiers_of(recipe), recipe.validation_episodes)
    colocate = args.use_vllm and args.vllm_mode == "colocate"
    trainer = LostUpdateTrainer(
        model,
        args=args,
        processing_class=plan.chat.tokenizer,
        start_episode=game_mix(recipe).started,
        train_dataset=Dataset.from_dict({"prompt": [opening_messages()] * len(slots), "slot": slots}),
        eval_dataset=Dataset.from_list(
            [{"prompt": opening_messages(), "tier": key.tier, "seed": key.seed} for key in held_out]
        ),
        callbacks=[callback, CurrentSchedule()],
        colocated=ColocatedVllm(model, plan.weights.base, args) if colocate else None,
        speed=recipe,
        anchor=Anchor(plan) if recipe.anchor else None,
        choose_episode=callback.choose_episode,
        on_rollouts=callback.collect,
        prepare_rows=ModelRival(plan, model, callback.rival_counts) if recipe.rival else list,
    )
    for printer in (ProgressCallback, PrinterCallback):  # they print some forty figures at every step
        trainer.remove_callback(printer)
    return trainer
