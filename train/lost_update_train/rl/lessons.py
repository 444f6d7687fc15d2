"""A lesson: turns that are better than the model's own, from a fork or from the expert. Each step adds to GRPO's loss

    -(1 / N) * sum over its lessons of weight * log p(the lesson's turns)

`log p` sums over the tokens of those turns, and N counts the model's own tokens in the step's rollouts, as in DAPO.
There is no importance ratio, which would erase the gradient of a turn that the model would never have chosen.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence


class Lesson(NamedTuple):
    ids: list[int]
    turns: list[range]
    weight: float


def as_inputs(lessons: Sequence[Lesson], device: Any) -> dict[str, Any]:
    """In the form of TRL's batches, with all that precedes a lesson's first turn as its prompt."""

    def padded(rows: list[list[int]]) -> torch.Tensor:
        return pad_sequence(list(map(torch.tensor, rows)), batch_first=True).to(device)

    prompts = [ids[: turns[0].start] for ids, turns, _ in lessons]
    masks = [
        [int(any(at in turn for turn in turns)) for at in range(turns[0].start, len(ids))] for ids, turns, _ in lessons
    ]
    return {
        "prompt_ids": padded(prompts),
        "prompt_mask": padded([[1] * len(each) for each in prompts]),
        "completion_ids": padded([ids[turns[0].start :] for ids, turns, _ in lessons]),
        "completion_mask": padded(masks),
        "advantages": torch.tensor([each.weight for each in lessons], device=device),
    }
