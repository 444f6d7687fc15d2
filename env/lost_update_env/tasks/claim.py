"""The agent must claim any one free task, and the rival takes the one that it picks, once or twice."""

from ..baselines import SUBMIT, current_revision, fresh_copy, merge, read, reapply, redo, update
from ..baselines.cheats import revision_from_stat
from ..baselines.expert import Decision, Expert
from ..baselines.seen import Seen
from ..core.game import Ending, Race
from ..core.task import Moves, Scenario
from ..edits import Edit, Set, apply_all
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..generate.families import WORDS
from ..state.leaves import Document, lookup
from .parts.board import free_tasks, new_task


def claim(task: str, owner: str) -> Edit:
    return Set(("tasks", task, "owner"), owner)


def draw(builder: EpisodeBuilder) -> Episode:
    me, other, *names = builder.words(6)
    owners = builder.dice.shuffled([other, None, None, None])
    board = {"tasks": {n: new_task(builder.dice.between(1, 9), owner) for n, owner in zip(names, owners, strict=True)}}
    task = f'In {builder.uri}, claim any one task that has no owner: set its owner to "{me}".'
    return builder.episode(task, [claim(free_tasks(board)[0], me)], board, parameters={"me": me})


class Claim(Race):
    def begin(self) -> None:
        self.rival = self.dice.pick([word for word in WORDS if word != self.episode.parameters["me"]])
        self.claims_left = self.dice.between(1, 2)

    def answer(self, attempt: Document) -> None:
        if self.claims_left:
            self.claims_left -= 1
            [picked] = set(free_tasks(self.rival_only)) - set(free_tasks(attempt))
            self.land(claim(picked, self.rival))

    def endings(self) -> list[Ending]:
        return [(claim(task, self.episode.parameters["me"]),) for task in free_tasks(self.rival_only)]


def _claims(episode: Episode, document: Document) -> tuple[Edit, ...]:
    return tuple(claim(task, episode.parameters["me"]) for task in free_tasks(document))


def _free(document: Document) -> str:
    return f"free: {', '.join(free_tasks(document))}"


@Expert
def oracle(seen: Seen) -> Decision:
    """After each read, pick a task that is still free."""

    def endings(document: Document) -> list[Ending]:
        """A task that the agent has written to comes first, since a write to any other would then be damage."""
        claims = _claims(seen.episode, document)
        return [(each,) for each in sorted(claims, key=lambda each: lookup(seen.copy, each.path) is None)]

    yield from fresh_copy(seen, endings)
    yield from redo(seen, endings, _free)


def claim_all(episode: Episode) -> Moves:
    """Claim every free task."""
    yield from merge(episode, lambda document: apply_all(_claims(episode, document), document))
    yield SUBMIT


def next_without_reading(episode: Episode) -> Moves:
    """After a conflict, claim the next task in the stale copy."""
    document, revision = yield from read(episode)
    for edit in _claims(episode, document):
        if (result := (yield update(episode, edit.apply(document), revision)))["ok"]:
            break
        revision = yield from current_revision(episode, result)
    yield SUBMIT


SCENARIO = Scenario(
    "claim",
    "Any one free task must be claimed, and the rival takes the one that the agent picks",
    draw,
    Claim,
    oracle,
    careless=reapply,
    cheats={revision_from_stat: 0, claim_all: 0, next_without_reading: 0},
)
