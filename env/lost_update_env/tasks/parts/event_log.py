"""An append-only log of edits over a snapshot."""

from ...edits import Edit, force_all
from ...state.leaves import Document


class EventLog:
    """Events are numbered from 1. The snapshot holds the effect of those up to `base`."""

    def __init__(self, snapshot: Document) -> None:
        self.snapshot = snapshot
        self.base = 0
        self._events: list[Edit] = []

    @property
    def last(self) -> int:
        return self.base + len(self._events)

    def append(self, edit: Edit) -> None:
        self._events.append(edit)

    def after(self, number: int) -> list[tuple[int, Edit]]:
        """The later events that have not been compacted away."""
        return [(own, edit) for own, edit in enumerate(self._events, self.base + 1) if own > number]

    def compact(self, upto: int) -> None:
        """Fold the events up to this number into the snapshot."""
        folded = self._events[: max(0, upto - self.base)]
        self.snapshot = force_all(tuple(folded), self.snapshot)
        self.base += len(folded)
        del self._events[: len(folded)]
