"""Between the project's loop and TRL: a row's rollout, and what TRL takes of a batch of them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import fmean
from typing import Any

from accelerate.utils import gather_object

from lost_update_env import ToolSet
from lost_update_env.tools.by_task import tool_class
from lost_update_runtime.messages import reached_game
from lost_update_runtime.rollout import Rollout
from lost_update_runtime.turns import InRounds, Request, Sample

from .groups import DatasetRow


def start_rollout(row: DatasetRow, trial: int, factory: Callable[..., ToolSet]) -> Rollout:
    """A row has a `seed`, and may have a `tier`, the `options` for its environment, and whatever `reset` takes."""
    tier = row.get("tier")
    env = tool_class(tier, factory)(tier=tier, **row.get("options", {}))
    env.reset(**{name: value for name, value in row.items() if name != "prompt"})
    return Rollout.of(env, trial)


def for_trl(rollouts: Sequence[Rollout]) -> dict[str, Any]:
    """What a `rollout_func` returns. TRL hands `rollout` on to the reward functions."""
    tokens = [rollout.tokens for rollout in rollouts]
    scored = all(sample.logprobs is not None for each in tokens for sample in each.samples)
    logprobs = (each.spread([s.logprobs for s in each.samples], [0.0] * len(each.ids)) for each in tokens)
    return {
        "prompt_ids": [each.ids[: each.prompt_length] for each in tokens],
        "completion_ids": [each.ids[each.prompt_length :] for each in tokens],
        "logprobs": list(logprobs) if scored else None,
        "env_mask": [each.mask for each in tokens],
        "rollout": list(rollouts),
    }


def candidates(rollouts: Sequence[Rollout]) -> list[list[list[int]]] | None:
    """TRL's `sampling_mask`: for each token, those among which it was drawn. None unless vLLM filtered them."""
    tokens = [rollout.tokens for rollout in rollouts]
    if tokens[0].samples[0].candidates is None:
        return None
    return [each.spread([s.candidates for s in each.samples], [[token] for token in each.ids]) for each in tokens]


def game(rollout: list[Rollout], log_metric: Callable[[str, float], None], **_: Any) -> list[float]:
    """The reward function. TRL names the reward in its logs after it, and its own loop would log these two figures."""
    results = [message for each in rollout for message in each.messages if message["role"] == "tool"]
    log_metric("tools/call_frequency", len(results) / len(rollout))
    log_metric("tools/failure_frequency", fmean([not reached_game(each) for each in results] or [0]))
    return [each.env.get_reward() for each in rollout]


def turns(spare_turns: list[float], **_: Any) -> list[float]:
    """What a return has less than the score. As a second reward function, it leaves the score by itself in the logs."""
    return spare_turns


class WithOtherProcesses(InRounds):
    """For generation in which all processes take part, so that one whose episodes are over must go on calling it."""

    def __init__(self, write: Callable[[list[list[int]], list[int]], Sequence[Sample]], idle: list[list[int]]) -> None:
        """`idle` holds the prompts of such a call."""
        super().__init__(write)
        self._idle = idle

    def advance(self, requests: Mapping[Hashable, Request]) -> dict[Any, Sample]:
        gather_object([True])
        return super().advance(requests)

    def finish(self) -> None:
        while any(gather_object([False])):
            self._write(self._idle, [0] * len(self._idle))
