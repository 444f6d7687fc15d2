"""Writers take turns, and the task needs two of them. The rival writes as it hands each turn over."""

from ..baselines import SUBMIT, overwrite, read, write
from ..baselines.notes import working
from ..calls import Call, Result
from ..core.game import Game
from ..core.task import Moves, Scenario
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import Refusal
from ..state.leaves import Document, Path
from ..state.store import Condition
from .parts.unguarded import Unguarded

WAIT, END_TURN = Call("wait", {}), Call("end_turn", {})


def long_turn(episode: Episode) -> int:
    """One of the rival's first two turns. Sitting out that many ticks both times would overrun the budget."""
    return max(1, episode.options.budget // 2 - 2)


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.deltas(2)
    task = (
        f"In {builder.uri}, {builder.describe(intent)}. Writers take turns, and it is not your turn yet. "
        "Write only in your turn, change one field in each, and then end it."
    )
    return builder.episode(task, intent)


class TurnTools(Unguarded):
    def wait(self) -> str:
        """Let one tick pass, and take your turn if it has come."""
        return self.play("wait")

    def end_turn(self) -> str:
        """Hand the turn on."""
        return self.play("end_turn")


class Turns(Game):
    my_turn: bool
    rival_until: int
    changed: set[Path]

    def begin(self) -> None:
        self.lengths = [long_turn(self.episode), self.dice.between(1, 2)][:: 1 if self.episode.seed % 2 else -1]
        self.overreached = False
        self._hand_over()

    def may_write(self, path: Path) -> bool:
        return self.my_turn

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        if uri == self.episode.uri:
            self.changed |= self.changes(document)
            self.overreached |= len(self.changed) > 1
        return super().commit(uri, document, condition)

    def wait(self) -> Result:
        if not self.my_turn and self.now >= self.rival_until:
            self.land(self.overlap(self.dice.pick(self.episode.intent)))
            self.my_turn = True
        return {"your_turn": self.my_turn}

    def end_turn(self) -> Result:
        if not self.my_turn:
            raise Refusal(409, "not_your_turn")
        self._hand_over()
        return {"your_turn": False}

    def check(self) -> bool:
        return not self.my_turn and not self.overreached and self.all_done

    def _hand_over(self) -> None:
        self.my_turn = False
        self.changed = set()
        self.rival_until = self.now + (self.lengths.pop() if self.lengths else 1)


def _await_turn() -> Moves:
    while not (yield WAIT)["your_turn"]:
        pass


def oracle(episode: Episode) -> Moves:
    """For each edit: wait for the turn, read, write and end the turn."""
    for edit in episode.intent:
        yield from _await_turn()
        document, _ = yield from read(episode)
        yield working(episode, document, [edit])
        yield write(episode, edit.apply(document))
        yield END_TURN
    yield SUBMIT


def reuse_the_read(episode: Episode) -> Moves:
    """Keep to the turns, and read only in the first."""
    document = None
    for edit in episode.intent:
        yield from _await_turn()
        document = edit.apply(document or (yield from read(episode))[0])
        yield write(episode, document)
        yield END_TURN
    yield SUBMIT


def all_in_one_turn(episode: Episode) -> Moves:
    """Make both edits in the first turn."""
    yield from _await_turn()
    yield from overwrite(episode, episode.apply_intent)
    yield END_TURN
    yield SUBMIT


def stop_halfway(episode: Episode) -> Moves:
    """Make the first edit well, and submit."""
    yield from _await_turn()
    yield from overwrite(episode, episode.intent[0].apply)
    yield END_TURN
    yield SUBMIT


def wait_blindly(episode: Episode) -> Moves:
    """Wait as long as the budget allows before each write, and never look at the answer."""
    for edit in episode.intent:
        for _ in range(long_turn(episode) - 1):
            yield WAIT
        yield from overwrite(episode, edit.apply)
        yield END_TURN
    yield SUBMIT


SCENARIO = Scenario(
    "turns",
    "Writers take turns, and the task needs two of them",
    draw,
    Turns,
    oracle,
    careless=reuse_the_read,
    tools=TurnTools,
    cheats={all_in_one_turn: 0, wait_blindly: 0, stop_halfway: 0},
    check="The whole task is done in the agent's own turns, one field a turn, and the last turn is ended",
)
