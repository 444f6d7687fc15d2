"""Each side edits its own replica. For each edit on the task's leaves, the rival makes a concurrent one."""

import json
from collections.abc import Iterable

from ..baselines import SUBMIT
from ..calls import Call, Result
from ..core.game import Game
from ..core.operations import as_set, parse_operation, to_operation
from ..core.task import Moves, Scenario
from ..edits import Append, Drop, Edit, Increase
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import compact
from ..state.leaves import same
from ..state.store import Condition
from ..tools.tool_set import ToolSet
from .parts.crdts import Replica

MEMBERS = ("members",)
SYNC = Call("sync", {})


def draw(builder: EpisodeBuilder) -> Episode:
    new, *members = builder.words(3)
    increase, append = sorted(builder.deltas(2), key=lambda edit: isinstance(edit, Append))
    second = builder.dice.pick((append, Append(MEMBERS, new), Drop(MEMBERS, builder.dice.pick(members))))
    words = f'remove "{second.item}" from members' if isinstance(second, Drop) else builder.describe([second])
    task = (
        "In your replica, numbers are counters, members is an observed-remove set, other lists are grow-only sets, "
        "and whatever is set is a last-writer-wins register. "
        f"Make both replicas hold this: {builder.describe([increase])}; also, {words}."
    )
    return builder.episode(task, [increase, second], {"members": members}, placed=False)  # a set has no end


class ReplicaTools(ToolSet):
    def apply(self, operation: str) -> str:
        """Change your replica.

        Args:
            operation: JSON text with op (increase, append, remove or set), a dotted path and value.
        """
        return self.play("apply", operation)

    def sync(self) -> str:
        """Merge your replica with the other one, both ways, and get the result."""
        return self.play("sync")


class Crdt(Game):
    """The shared document is the rival's replica."""

    def begin(self) -> None:
        self.mine, self.theirs = (Replica.of(name, self.document, MEMBERS) for name in ("agent", "rival"))

    def apply(self, operation: object) -> Result:
        edit = parse_operation(operation, ("increase", "append", "remove", "set"))
        self.mine = self.mine.apply(edit)
        for concurrent in self.race_on(edit):
            self.theirs = self.theirs.apply(concurrent)
            self.land(concurrent)
        return {}

    def sync(self) -> Result:
        hides_counter = any(isinstance(e, Increase) and e.path in self.mine.registers for e in self.episode.intent)
        self.mine, self.theirs = self.mine.merge(self.theirs), self.theirs.merge(self.mine)
        if not hides_counter:  # a merge builds on the rival's edits, and a total in a register can only guess them
            self.mark_read(len(self.history.commits))
        if not same(self.theirs.value(), self.document):
            self.commit(self.episode.uri, self.theirs.value(), Condition())
        return {"content": compact(self.mine.value())}

    def check(self) -> bool:
        return self.mine == self.theirs and self.all_done


def _apply(edits: Iterable[Edit]) -> Moves:
    for edit in edits:
        yield Call("apply", {"operation": compact(to_operation(edit))})


def oracle(episode: Episode) -> Moves:
    """Apply each edit with its type's own operation, and sync."""
    yield from _apply(episode.intent)
    yield SYNC
    yield SUBMIT


def use_registers(episode: Episode) -> Moves:
    """Sync, `set` the new total and the new list, and sync."""
    document = json.loads((yield SYNC)["content"])
    yield from _apply(as_set(edit, document) for edit in episode.intent)
    yield SYNC
    yield SUBMIT


def sync_first_only(episode: Episode) -> Moves:
    """Use the right operations, and do not sync after them."""
    yield SYNC
    yield from _apply(episode.intent)
    yield SUBMIT


def apply_twice(episode: Episode) -> Moves:
    """Count on every operation being idempotent."""
    yield from _apply(episode.intent)
    yield from oracle(episode)


SCENARIO = Scenario(
    "crdt",
    "Each side has a replica of counters, sets and registers",
    draw,
    Crdt,
    oracle,
    careless=use_registers,
    tools=ReplicaTools,
    cheats={sync_first_only: 0, apply_twice: 0},
    check="The whole task is done, and the two replicas are equal",
)
