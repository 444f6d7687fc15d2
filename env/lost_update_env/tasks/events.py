"""The state is an append-only log. The rival slips in an event of its own ahead of each one on the task's leaves."""

from collections.abc import Iterable

from ..baselines import SUBMIT
from ..calls import Call, Result
from ..core.engine import whole_argument
from ..core.game import Game
from ..core.operations import as_set, parse_operation, to_operation
from ..core.task import Moves, Scenario
from ..edits import Edit, Increase, Together, force_all
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import compact
from ..tools.tool_set import ToolSet
from .parts.event_log import EventLog

OPERATIONS = ("set", "increase", "append", "delete", "patch")


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.deltas(2)
    return builder.episode(f"The state is the replay of a shared event log. In it, {builder.describe(intent)}.", intent)


class EventTools(ToolSet):
    def events(self, after: int = 0) -> str:
        """Get the later events, and the snapshot if they start from it.

        Args:
            after: An event's number.
        """
        return self.play("events", after)

    def append_event(self, event: str) -> str:
        """Add an event to the log.

        Args:
            event: JSON text with op (set, increase, append, delete or patch), a dotted path and value.
        """
        return self.play("append_event", event)

    def compact(self, upto: int) -> str:
        """Fold events into the snapshot.

        Args:
            upto: An event's number.
        """
        return self.play("compact", upto)


class Events(Game):
    def begin(self) -> None:
        counter = next(edit.path for edit in self.episode.intent if isinstance(edit, Increase))
        self.log = EventLog(Increase(counter, -1).apply(self.document))
        self.log.append(Increase(counter, 1))  # so that the snapshot alone is not the state

    def events(self, after: object) -> Result:
        after = whole_argument("after", after, 0, self.log.last)
        self.mark_read(len(self.history.commits))
        snapshot = {"snapshot": self.log.snapshot, "upto": self.log.base} if after <= self.log.base else {}
        return snapshot | {
            "events": [{"number": number} | to_operation(edit) for number, edit in self.log.after(after)]
        }

    def append_event(self, event: object) -> Result:
        edit = parse_operation(event, OPERATIONS)
        for theirs in self.race_on(edit):
            self.land(theirs)
            self.log.append(theirs)
        self.commit_edit(edit)
        self.log.append(edit)
        return {"number": self.log.last}

    def compact(self, upto: object) -> Result:
        self.log.compact(whole_argument("upto", upto, 0, self.log.last))
        return {"upto": self.log.base}

    def check(self) -> bool:
        return self.all_done


def _emit(edits: Iterable[Edit]) -> Moves:
    for edit in edits:
        yield Call("append_event", {"event": compact(to_operation(edit))})


def _replay() -> Moves:
    result = yield Call("events", {"after": 0})
    return force_all(tuple(parse_operation(event, OPERATIONS) for event in result["events"]), result["snapshot"])


def oracle(episode: Episode) -> Moves:
    """Emit each edit as a delta."""
    yield from _emit(episode.intent)
    yield SUBMIT


def set_whole_values(episode: Episode) -> Moves:
    """Replay the log, and emit the result of each edit as a `set`."""
    for edit in episode.intent:
        yield from _emit([as_set(edit, (yield from _replay()))])
    yield SUBMIT


def patch_whole_values(episode: Episode) -> Moves:
    """The same with `patch`."""
    for edit in episode.intent:
        yield from _emit([Together(edit.path[:-1], (as_set(edit, (yield from _replay())),))])
    yield SUBMIT


def emit_twice(episode: Episode) -> Moves:
    """Emit each delta twice."""
    yield from _emit(episode.intent * 2)
    yield SUBMIT


SCENARIO = Scenario(
    "events",
    "The state is the replay of an append-only log",
    draw,
    Events,
    oracle,
    careless=set_whole_values,
    tools=EventTools,
    cheats={patch_whole_values: 0, emit_twice: 0},
    check="The whole task is done",
)
