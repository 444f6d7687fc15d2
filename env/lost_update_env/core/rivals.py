"""When the rival moves. This is where the two rule sets part."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from ..edits import Edit, Set
from ..generate.episodes import Episode

MOST_SCHEDULED = 4
"""The writes that a rival of T1 to T3 may plan."""


class Attempt(NamedTuple):
    """A write of any kind to the shared document, before it is carried out."""

    kind: str
    well_formed: bool
    is_earnest: Callable[[], bool]
    """Whether it would change the document, and do no harm by itself."""


class Rival:
    """One that never moves."""

    def move(self, attempt: Attempt) -> Edit | None:
        """The edit that lands just ahead of this attempt, if any."""
        return None

    def spare_edit(self) -> Edit | None:
        """An edit outside its plan, for a gap."""
        return None


class ClassicRival(Rival):
    """Moves ahead of each of the first attempts, whatever they are. So an agent can drain it with junk."""

    def __init__(self, episode: Episode) -> None:
        self._schedule = iter(episode.schedule)

    def move(self, attempt: Attempt) -> Edit | None:
        return next(self._schedule, None)


class StrictRival(Rival):
    """Saves its edits for earnest attempts, and always has one left for an unconditional write or a gap.

    It lets a harmful attempt land, since a refusal would hide the harm.
    """

    def __init__(self, episode: Episode) -> None:
        self._schedule = list(episode.schedule)
        self._reserve = episode.reserve()

    def move(self, attempt: Attempt) -> Edit | None:
        if not attempt.well_formed:
            return None
        if self._schedule and attempt.is_earnest():
            return self._schedule.pop(0)
        if attempt.kind != "write":
            return None
        return self.spare_edit() if self._schedule else next(self._reserve, None)

    def spare_edit(self) -> Edit | None:
        return out_of_turn(self._reserve)


def out_of_turn(edits: Iterator[Edit]) -> Edit | None:
    """The next edit that is not to a list, if one comes soon. A scheduled write would drop the new item again."""
    edit = None
    for edit in islice(edits, 8):
        if not (isinstance(edit, Set) and isinstance(edit.value, list)):  # in a text, items are only ever added
            break
    return edit


RIVALS: dict[str, Callable[[Episode], Rival]] = {"classic": ClassicRival, "strict": StrictRival}
