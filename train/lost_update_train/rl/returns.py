"""What training pays a rollout: the game's score, with a preference for plays that end, and end soon."""

from collections.abc import Sequence
from typing import NamedTuple

from lost_update_runtime.rollout import Rollout

MOST_COST = 0.49
"""So that a whole task done slowly still beats half of it done fast."""


class Play(NamedTuple):
    score: float
    turns: int
    cut: bool

    @classmethod
    def of(cls, rollout: Rollout) -> "Play":
        return cls(rollout.env.get_reward(), len(rollout.tokens.turns), rollout.cut)


def returns(plays: Sequence[Play], turn_cost: float) -> list[float]:
    """For plays of one episode. A cut one gets 0. Each turn beyond the fewest with its score costs a share of it."""

    def paid(play: Play) -> float:
        fewest = min(each.turns for each in plays if each.score == play.score and not each.cut)
        return play.score * (1 - min(turn_cost * (play.turns - fewest), MOST_COST))

    return [0.0 if play.cut else paid(play) for play in plays]
