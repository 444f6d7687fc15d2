"""Telling a warm start that worked from one that diverged or taught nothing. GRPO cannot mend either."""

import json
import math
from itertools import cycle
from statistics import fmean
from typing import Any

import torch

from lost_update_env import SPLITS
from lost_update_env.core.registry import in_order
from lost_update_env.errors import TrainingFailed
from lost_update_eval.jsonl import check_format
from lost_update_eval.results.runs import FORMAT, WARM_START_CHECK, Run
from lost_update_runtime.backends import fastest_generate, turn_end
from lost_update_runtime.loop import Room, play
from lost_update_runtime.models import context_length
from lost_update_runtime.rollout import EpisodeKey, Rollout

from ..settings.plan import Plan
from ..settings.recipe import game_mix

LOSS_WINDOW = 5
"""Each logged loss is the mean of this many steps."""
RISE_FACTOR, RISE = 1.5, 0.1
"""A mean over a tenth of the run has climbed back if it ends above its lowest times the first, plus the second."""
EPISODES, EPISODES_AT_ONCE = 24, 4


def judge(plan: Plan, model: Any, losses: list[float]) -> str:
    """The text of `WARM_START_CHECK`. Under DeepSpeed no one process can play the model, so only the loss counts."""
    fault = loss_fault(losses)
    if not fault and plan.recipe.check_warm_start and plan.args.deepspeed_plugin is None and not _wins(plan, model):
        fault = f"its adapter won none of {EPISODES} episodes"
    finite = [loss if math.isfinite(loss) else None for loss in losses]
    return json.dumps({"format": FORMAT, "losses": finite, "fault": fault}) + "\n"


def loss_fault(losses: list[float]) -> str | None:
    if not all(map(math.isfinite, losses)):
        return "its loss is not finite"
    width = math.ceil(len(losses) / 10)
    means = [fmean(losses[end - width : end]) for end in range(width, len(losses) + 1) if losses]
    if means and means[-1] > RISE_FACTOR * min(means) + RISE:
        return f"its loss climbed back from {min(means):.2f} to {means[-1]:.2f}"
    return None


def _wins(plan: Plan, model: Any) -> bool:
    """Plays greedily until an episode earns a reward, on the tasks that it imitated and those that GRPO starts with."""
    recipe, mix = plan.recipe, game_mix(plan.recipe)
    tiers = in_order([*recipe.stages[0], *(() if recipe.warm_start_episodes else recipe.warm_start_mix)])
    keys = map(EpisodeKey, cycle(tiers[:EPISODES_AT_ONCE]), SPLITS["train"][:EPISODES])
    rollouts = (Rollout(key, mix.options(key.seed), mix.started(key.tier, key.seed)) for key in keys)
    turn = turn_end(plan.chat, plan.weights, recipe.max_turn_tokens or 0)
    with torch.no_grad():
        generate = fastest_generate(model.eval(), turn, 0)
        played = play(rollouts, plan.chat, generate, Room(turn, context_length(plan.weights)), EPISODES_AT_ONCE)
        return any(rollout.env.get_reward() > 0 for rollout in played)


def refuse_if_failed(plan: Plan, run: Run) -> None:
    """A run that has been told to go on, and has, is not stopped again."""
    file = run.warm_start / WARM_START_CHECK
    if not plan.recipe.check_warm_start or not file.is_file() or run.checkpoints():
        return
    if fault := check_format(json.loads(file.read_bytes()), FORMAT, str(file))["fault"]:
        rate = f"a lower --warm_start_learning_rate than {plan.recipe.warm_start_learning_rate:g}"
        remedy = rate if "loss" in fault else f"more --warm_start_steps or {rate}"
        raise TrainingFailed(
            f"the warm start in {run.warm_start} failed: {fault}. Try {remedy} in another --output_dir, "
            "or pass --check_warm_start false to go on from it"
        )
