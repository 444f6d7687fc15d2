"""Seeded draws that stay the same in every process and Python version."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")


class Rng:
    """Built on `Random.random` alone, the one method whose stream Python promises to keep. It is also the fastest."""

    def __init__(self, key: str) -> None:
        self._random = Random(key).random
        self._next_draw: Callable[[Any], float] = partial(next, iter(self._random, None))

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + int(self._random() * (high - low + 1))

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def other_than(self, taken: set[int], low: int, high: int) -> int:
        """A number outside `taken`. The range widens once half of it could be taken."""
        high = max(high, low + 2 * len(taken))
        while (number := self.between(low, high)) in taken:
            pass
        return number

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._random() * len(options))]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        # Each option's key is the next draw. `next` takes the option as a default that it never needs.
        return sorted(options, key=self._next_draw)
