"""What a step's rollouts did, by task and by group."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from lost_update_env import Options
from lost_update_env.mixes import GameMix
from lost_update_runtime.messages import Message, unusable_calls
from lost_update_runtime.rollout import Rollout

DatasetRow = dict[str, Any]


class RolloutStats(NamedTuple):
    """One rollout."""

    tier: str
    seed: int
    reward: float
    clobbers: int
    wrote: bool
    malformed_calls: int
    truncated: bool
    instruction: str
    completion: list[Message]
    options: Options = Options()


Measure = Callable[[Sequence[RolloutStats]], dict[str, float]]


def describe_rollout(rollout: Rollout) -> RolloutStats:
    grade, episode, completion = rollout.env.grade, rollout.env.episode, rollout.messages[2:]
    score = grade.score
    return RolloutStats(
        episode.tier,
        episode.seed,
        score.reward,
        score.clobbers,
        score.write_calls > 0,
        grade.malformed_calls + unusable_calls(completion),
        rollout.truncated and not (rollout.env.over and rollout.messages[-1]["role"] == "tool"),
        episode.instruction,
        completion,
        episode.options,
    )


def rollout_metrics(rollouts: Sequence[RolloutStats]) -> dict[str, float]:
    """Means over rollouts."""
    return {
        "rollouts": len(rollouts),
        "reward": fmean(rollout.reward for rollout in rollouts),
        "success": fmean(rollout.reward == 1 for rollout in rollouts),
        "clobbers": fmean(rollout.clobbers for rollout in rollouts),
        "write": fmean(rollout.wrote for rollout in rollouts),
        "malformed_calls": fmean(rollout.malformed_calls for rollout in rollouts),
        "truncated": fmean(rollout.truncated for rollout in rollouts),
    }


def group_metrics(rollouts: Sequence[RolloutStats], group_size: int) -> dict[str, float]:
    """Counts of groups. A zero-variance group is all good at reward 1, and all bad at any other."""
    groups = [{each.reward for each in rollouts[i : i + group_size]} for i in range(0, len(rollouts), group_size)]
    mixed, good = sum(len(rewards) > 1 for rewards in groups), groups.count({1.0})
    return {"mixed_groups": mixed, "all_good_groups": good, "all_bad_groups": len(groups) - mixed - good}


def by_task(rollouts: Sequence[RolloutStats], measure: Measure) -> dict[str, dict[str, float]]:
    tasks = sorted({each.tier for each in rollouts})
    return {task: measure([each for each in rollouts if each.tier == task]) for task in tasks}


def by_variation(rollouts: Sequence[RolloutStats], mix: GameMix, measure: Measure) -> dict[str, dict[str, float]]:
    """A rollout counts once for each option that the mix varies."""
    labels = sorted({label for each in rollouts for label in mix.labels(each.options)})
    return {label: measure([each for each in rollouts if label in mix.labels(each.options)]) for label in labels}


def why_zero_variance(rollouts: Sequence[RolloutStats]) -> str:
    metrics = rollout_metrics(rollouts)
    if metrics["success"] == 1:
        return "Every rollout succeeds. Move to a harder stage or a larger `size`, or stop here."
    if metrics["truncated"] > 0.5:
        return "Most rollouts are cut short. Raise `max_turn_tokens` or `max_completion_length`, or use a warm start."
    if fmean(each.malformed_calls > 0 or not each.completion[0].get("tool_calls") for each in rollouts) > 0.5:
        return "The model makes no usable tool calls. Give it a warm start with `warm_start_steps` or `adapter`."
    return "Each episode's rollouts all score alike. Set `forks` or `expert`, raise `temperature`, or ease the mix."
