"""An oracle that can take over at any point of an episode, since each move follows from what has been seen."""

from collections.abc import Callable, Iterable, Iterator
from functools import update_wrapper
from typing import Any

from ..calls import Call, Exchange
from ..core.task import Moves
from ..generate.episodes import Episode
from .seen import Seen

Decision = Iterator[Call | str]
"""Notes, and then the next call. Nothing after the first call runs."""


class Expert:
    """A script, with the name and the docstring of `decide`."""

    __name__: str

    def __init__(self, decide: Callable[[Any], Decision], seeing: type[Seen] = Seen) -> None:
        self.decide, self._seeing = decide, seeing
        update_wrapper(self, decide)

    def __reduce__(self) -> str:
        """Pickled by name, as a function is."""
        return self.__name__

    @classmethod
    def seeing(cls, kind: type[Seen]) -> Callable[[Callable[[Any], Decision]], "Expert"]:
        """As a decorator, for a scenario with a `Seen` of its own."""
        return lambda decide: cls(decide, kind)

    def __call__(self, episode: Episode, past: Iterable[Exchange] = ()) -> Moves:
        seen = self._seeing(episode)
        for exchange in past:
            seen.add(*exchange)
        while True:
            decision = self.decide(seen)
            while isinstance(move := next(decision), str):
                yield move
            result = yield move
            if move.name in ("submit", "decline"):
                return
            seen.add(move.name, tuple(move.arguments.values()), result)
