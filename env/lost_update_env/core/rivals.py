"""When the rival moves. This is where the two rule sets part."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from ..edits import Edit
from ..generate.episodes import Episode


class Attempt(NamedTuple):
    """An `update`, `write`, `create` or `delete` on the shared document, before it is carried out."""

    tool: str
    well_formed: bool
    would_change: Callable[[], bool]


class Rival(Protocol):
    def move(self, attempt: Attempt) -> Edit | None:
        """The edit that lands just ahead of this attempt, if any."""


class ClassicRival:
    """Moves ahead of each of the first attempts, whatever they are. So an agent can drain it with junk."""

    def __init__(self, episode: Episode) -> None:
        self._schedule = iter(episode.schedule)

    def move(self, attempt: Attempt) -> Edit | None:
        return next(self._schedule, None)


class StrictRival:
    """Saves its edits for attempts that would change the document, and always has one left for a `write`."""

    def __init__(self, episode: Episode) -> None:
        self._schedule = list(episode.schedule)
        self._reserve = episode.reserve()

    def move(self, attempt: Attempt) -> Edit | None:
        if not attempt.well_formed:
            return None
        if self._schedule:
            return self._schedule.pop(0) if attempt.would_change() else None
        return next(self._reserve, None) if attempt.tool == "write" else None


class NoRival:
    def move(self, attempt: Attempt) -> Edit | None:
        return None


RIVALS: dict[str, Callable[[Episode], Rival]] = {"classic": ClassicRival, "strict": StrictRival}
