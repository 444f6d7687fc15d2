"""Forks: a gradient for a group whose rollouts all score alike, with no oracle and no knowledge of the task.

One rollout of such a group is forked at a decision. For each tool, branches begin their turn with that tool's name. The
model writes the arguments, and plays on. Where it has used that tool before, every other branch repeats that call: a
small model writes the arguments that it expects at that point, whichever name it is given.

The rollout and its branches are siblings. With b their mean return,

    loss = -(1 / N) * sum over s in {the best sibling, the rollout itself} of (R_s - b) * log p(s after the fork)

`log p` sums over the model's own tokens, the forced name among them. N counts the step's own tokens, as in DAPO.
There is no importance ratio, which would erase the gradient of a name that the model would never have chosen.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from lost_update_env.tools.tool_set import offered
from lost_update_runtime.chat import Chat
from lost_update_runtime.rollout import Rollout

ANY_TURN = 0.25
"""How often a failed rollout is forked at any turn, and not after its last failed call."""

Return = Callable[[Rollout], float]


class Credit(NamedTuple):
    """A term of the loss."""

    rollout: Rollout
    first_turn: int
    advantage: float


@dataclass
class Fork:
    rollout: Rollout
    turn: int
    branches: list[Rollout] = field(default_factory=list)

    def credits(self, return_of: Return) -> list[Credit]:
        """A branch that was cut or had no room counts 0. On a tie the rollout is the best, so no detour is learnt."""
        siblings = [self.rollout, *self.branches]
        played = [each is self.rollout or (not each.cut and len(each.tokens.turns) > self.turn) for each in siblings]
        returns = [return_of(each) if whole else 0.0 for each, whole in zip(siblings, played, strict=True)]
        mean, best = fmean(returns), returns.index(max(returns))
        terms = (Credit(siblings[each], self.turn, returns[each] - mean) for each in sorted({0, best}))
        return [term for term in terms if term.advantage] if max(returns) > min(returns) else []


def forks_of(rollouts: Sequence[Rollout], chat: Chat, tries: int, dice: Random) -> list[Fork]:
    """`rollouts` has one of each group without signal. Each branch is ready to be played."""
    forks = []
    for rollout in (each for each in rollouts if each.tokens.turns):
        won, turns = rollout.env.reward == 1, len(rollout.tokens.turns)
        forks.append(fork := Fork(rollout, _first_won(rollout) if won else _decision(rollout, dice)))
        for name in offered(rollout.env):
            by_name = chat.call_opening(name, fork.turn > 0)
            again = None if won else _last_call(rollout, name, fork.turn)
            for number in range(1 if won else tries):
                branch = rollout.fork(fork.turn, dice.getrandbits(62))
                branch.opening = again if again and number % 2 == 0 else by_name
                # After a win, only a shorter play is better.
                branch.most_turns = turns - 1 if won else None
                branch.cut = won and fork.turn >= turns - 1
                fork.branches.append(branch)
    return forks


def _last_call(rollout: Rollout, name: str, before: int) -> list[int] | None:
    """Its latest turn that called this tool and did not fail, up to the token that ends it."""
    turns = [message for message in rollout.messages if message["role"] == "assistant"]
    for turn in reversed(range(before)):
        called = [call["function"]["name"] for call in turns[turn].get("tool_calls") or ()]
        if called == [name] and turn not in rollout.failed_turns:
            return rollout.tokens.ids[rollout.tokens.turns[turn].start : rollout.tokens.turns[turn].stop - 1]
    return None


def _first_won(rollout: Rollout) -> int:
    """The first turn ahead of which the reward was already whole. Anything but ending is spare from there on."""
    last = len(rollout.tokens.turns) - 1
    return next((turn for turn in range(1, last) if rollout.fork(turn, 0).env.reward == 1), last)


def _decision(rollout: Rollout, dice: Random) -> int:
    turns = len(rollout.tokens.turns)
    after_a_failure = [turn + 1 for turn in rollout.failed_turns if turn + 1 < turns]
    return after_a_failure[-1] if after_a_failure and dice.random() >= ANY_TURN else dice.randrange(turns)


def as_inputs(credits: Sequence[Credit], device: Any) -> dict[str, Any]:
    """In the form of TRL's batches, with all that precedes the fork as the prompt."""
    prompts, completions, masks = [], [], []
    for rollout, turn, _ in credits:
        tokens = rollout.tokens
        start = tokens.turns[turn].start
        prompts.append(tokens.ids[:start])
        completions.append(tokens.ids[start:])
        masks.append(tokens.mask[start - tokens.prompt_length :])

    def padded(rows: list[list[int]]) -> torch.Tensor:
        return pad_sequence(list(map(torch.tensor, rows)), batch_first=True).to(device)

    return {
        "prompt_ids": padded(prompts),
        "prompt_mask": padded([[1] * len(each) for each in prompts]),
        "completion_ids": padded(completions),
        "completion_mask": padded(masks),
        "advantages": torch.tensor([each.advantage for each in credits], device=device),
    }
