"""Whether the rival writes in a gap: between what the agent has seen, and a revision that it is about to be given."""

from ..generate.rng import Rng

CALLS_TO_RECOVER = 5
"""For a refused write, a read with a second look, another write and `submit`."""
CALLS_FOR_AN_ATTEMPT = 5
"""The most that a careful agent is taken to need for one write, with its reads."""


class Gaps:
    """The first gap exposes an agent that pairs old content with a new revision.

    A coin decides the later ones, so that no ritual uses them up, and a careful agent still gets through. They spare an
    agent whom the rival has left short of calls, and not one that has wasted its calls in order to be spared.
    """

    def __init__(self, seed: int, budget: int) -> None:
        self.lost_races = 0
        """The agent's attempts that failed only because the rival wrote first."""
        self._seed, self._budget = seed, budget
        self._opened = self._taken = 0

    def takes_next(self, calls: int) -> bool:
        self._opened += 1
        spared = self._budget - self._needed(calls) < CALLS_TO_RECOVER
        takes = self._opened == 1 or (not spared and Rng(f"gap {self._seed} {self._opened}").chance(0.5))
        self._taken += takes
        return takes

    def _needed(self, calls: int) -> int:
        """How many of the calls so far a careful agent could have needed."""
        attempts = self.lost_races + 1
        starting_over = 3 * attempts + 2 * self._taken  # read, check and write; and read and check again after each gap
        return calls if calls <= starting_over else min(calls, CALLS_FOR_AN_ATTEMPT * attempts)
