"""What training pays a rollout: the game's score, with a preference for plays that end, and end soon."""

from collections.abc import Sequence
from typing import NamedTuple

from lost_update_runtime.rollout import Rollout

MOST_COST = 0.49
"""So that a whole task done slowly still beats half of it done fast."""


class Play(NamedTuple):
    score: float
    calls: int
    """A turn with no call counts as one."""
    cut: bool

    @classmethod
    def of(cls, rollout: Rollout) -> "Play":
        further = sum(len((turn.get("tool_calls") or ())[1:]) for turn in rollout.turns)
        return cls(rollout.env.get_reward(), len(rollout.tokens.turns) + further, rollout.cut)


def returns(plays: Sequence[Play], turn_cost: float) -> list[float]:
    """For plays of one episode. A cut one gets 0. Each call beyond the fewest with its score costs a share of it."""

    def paid(play: Play) -> float:
        fewest = min(each.calls for each in plays if each.score == play.score and not each.cut)
        return play.score * (1 - min(turn_cost * (play.calls - fewest), MOST_COST))

    return [0.0 if play.cut else paid(play) for play in plays]
