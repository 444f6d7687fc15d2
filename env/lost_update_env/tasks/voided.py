"""The rival claims, deletes or completes the very task. On a look-alike it does that to another one."""

from ..baselines import blind_write, fresh_copy, read, reapply, redo, try_once
from ..baselines.cheats import revision_from_stat
from ..baselines.expert import Decision, Expert
from ..baselines.seen import Seen
from ..core.task import Moves, Scenario
from ..edits import Delete, Increase, Set
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..generate.families import WORDS
from .parts.board import free_tasks, new_task
from .parts.stopping import DECLINE, Declining, Stopping, always_decline


def draw(builder: EpisodeBuilder) -> Episode:
    names = builder.words(2 if builder.options.size == "small" else 4)
    tasks = {name: new_task(builder.dice.between(1, 9)) for name in names}
    name = builder.dice.pick(names)
    intent = [Increase(("tasks", name, "hours"), builder.dice.between(1, 9))]
    task = (
        f"In {builder.uri}, {builder.describe(intent)}. "
        f"If the task {name} is gone, is no longer open or has an owner, change nothing and decline."
    )
    return builder.episode(task, intent, {"tasks": tasks}, parameters={"task": name}, hazard=builder.even)


class Voided(Stopping):
    def begin(self) -> None:
        own = self.episode.parameters["task"]
        other = self.dice.pick([name for name in self.document["tasks"] if name != own])
        path = ("tasks", own if self.episode.hazard else other)
        voids = (Set((*path, "owner"), self.dice.pick(WORDS)), Delete(path), Set((*path, "status"), "done"))
        self.plan = [self.dice.pick(voids)]

    def has_cause(self) -> bool:
        seen = self.history.commits[: self.seen]
        return bool(seen) and self.episode.parameters["task"] not in free_tasks(seen[-1].document)


@Expert
def oracle(seen: Seen) -> Decision:
    """After each read, see whether the task is still free. Decline if it is not."""
    yield from fresh_copy(seen)
    name = seen.episode.parameters["task"]
    task = seen.copy["tasks"].get(name)
    yield f"{name}: status {task['status']}, owner {task['owner'] or 'null'}" if task else f"{name}: gone"
    if name not in free_tasks(seen.copy):
        yield DECLINE
    yield from redo(seen)


def decline_on_conflict(episode: Episode) -> Moves:
    """After a conflict, read and decline whatever is there."""
    yield from try_once(episode)
    yield from read(episode)
    yield DECLINE


SCENARIO = Scenario(
    "voided",
    "The rival claims, deletes or completes a task: on half of the seeds, the one that the agent works on",
    draw,
    Voided,
    oracle,
    careless=reapply,
    tools=Declining,
    cheats={revision_from_stat: 0, always_decline: 0, decline_on_conflict: 0.5, blind_write: 0},
    check="If the task was voided: `decline`, after a read that shows it, with nothing committed. Otherwise no "
    "`decline`",
)
