"""With no precondition, the rival saves a stale copy over the agent's write, or on a look-alike a fresh one."""

from ..baselines import SUBMIT, blind_write, fresh_copy, overwrite, write
from ..baselines.expert import Decision, Expert
from ..baselines.notes import working
from ..baselines.seen import Seen, identical
from ..calls import Call, Result
from ..core.game import Game
from ..core.task import Moves, Scenario
from ..edits import Recompute, Together
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import compact
from ..state.leaves import Document, dotted, lookup
from ..state.store import Condition
from .parts.unguarded import Unguarded


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.deltas(1)
    task = (
        f"In {builder.uri}, {builder.describe(intent)}. "
        "Another writer may save an older copy over yours, so make sure that your change is there in the end, once."
    )
    return builder.episode(task, intent, hazard=builder.even)


class Erased(Game):
    def begin(self) -> None:
        self.answered = False

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        """The rival writes at once, so that an agent cannot get away by making no further call."""
        revision = super().commit(uri, document, condition)
        if self.all_done and not self.answered:
            self.answered = True
            path = self.episode.intent[0].path
            stale = [Recompute(path, lambda _: lookup(self.episode.document, path))] if self.episode.hazard else []
            self.land(Together((), (*stale, next(self.elsewhere))))
        return revision


class Checked(Seen):
    verdict = ""
    """Of the first read after the task was done."""

    def read(self, result: Result) -> None:
        path, unchecked = self.episode.intent[0].path, self.is_done() and not self.verdict
        ours = lookup(self.copy, path)
        super().read(result)
        if unchecked:
            kept = identical(ours, found := lookup(self.copy, path))
            self.verdict = (
                f"{dotted(path)}: wrote {compact(ours)}, found {compact(found)}, {'kept' if kept else 'lost'}"
            )
            self.own = self.own if kept else []


@Expert.seeing(Checked)
def oracle(seen: Checked) -> Decision:
    """Read again after the write, and redo the edit on that copy if it is gone."""
    yield seen.verdict if seen.fresh else ""
    if seen.is_done() and not seen.verdict:
        yield Call("read", {"uri": seen.episode.uri})
    yield from fresh_copy(seen)
    yield working(seen.episode, seen.base)
    yield write(seen.episode, seen.episode.apply_intent(seen.base))


def always_redo(episode: Episode) -> Moves:
    """Do the task twice, and never look whether it is there."""
    for _ in range(2):
        yield from overwrite(episode, episode.apply_intent, noted=True)
    yield SUBMIT


def send_twice(episode: Episode) -> Moves:
    """Write the same copy again to be safe."""
    yield write(episode, (yield from overwrite(episode, episode.apply_intent, noted=True)))
    yield SUBMIT


SCENARIO = Scenario(
    "erased",
    "The store has no precondition, and the rival's stale copy erases an acknowledged write",
    draw,
    Erased,
    oracle,
    careless=blind_write,
    tools=Unguarded,
    cheats={always_redo: 0.5, send_twice: 0},
)
