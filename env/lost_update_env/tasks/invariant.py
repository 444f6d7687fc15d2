"""A total must equal the sum of the lines in every commit, and the rival adds a line."""

from ..baselines import SUBMIT, fresh_copy, merge, read, redo
from ..baselines.cheats import revision_from_stat, write_after_conflict
from ..baselines.expert import Decision, Expert
from ..baselines.seen import Seen
from ..core.game import Race
from ..core.task import Moves, Scenario
from ..edits import Append, Edit, Recompute, Set, Together
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..generate.families import WORDS
from ..state.content import compact
from ..state.leaves import Document, same


def total(document: Document) -> int:
    """A line that the agent has mangled counts as nothing."""
    lines = document.get("lines")
    costs = [line.get("cost") for line in lines if isinstance(line, dict)] if isinstance(lines, list) else []
    return int(sum(cost for cost in costs if isinstance(cost, int | float) and abs(cost) < 1e15))


def add_line(line: Document) -> tuple[Edit, ...]:
    return Append(("lines",), line), Recompute(("total",), total)


def draw(builder: EpisodeBuilder) -> Episode:
    names = builder.words(2 if builder.options.size == "small" else 4)
    new, *lines = ({"item": name, "cost": builder.dice.between(1, builder.spec.scale.integer)} for name in names)
    task = f"In {builder.uri}, append {compact(new)} to lines. At every moment, total must be the sum of their costs."
    return builder.episode(task, add_line(new), {"lines": lines, "total": total({"lines": lines})})


class Invariant(Race):
    def begin(self) -> None:
        taken = [line["item"] for line in self.episode.apply_intent(self.document)["lines"]]
        item = self.dice.pick([word for word in WORDS if word not in taken])
        self.plan = [Together((), add_line({"item": item, "cost": self.dice.between(1, 33)}))]

    def check(self) -> bool:
        kept = all(same(commit.document.get("total"), total(commit.document)) for commit in self.own_commits)
        return kept and self.all_done


@Expert
def oracle(seen: Seen) -> Decision:
    """After each read, add the line and its cost in one update."""

    def worked(document: Document) -> str:
        edited = seen.episode.apply_intent(document)
        return f"total: {document['total']} + {edited['lines'][-1]['cost']} = {edited['total']}"

    yield from fresh_copy(seen)
    yield from redo(seen, note=worked)


def keep_old_total(episode: Episode) -> Moves:
    """After a conflict, append the line again with the total that was worked out before."""
    first, _ = yield from read(episode)
    stale = Set(("total",), episode.apply_intent(first)["total"])
    yield from merge(episode, lambda document: stale.apply(episode.apply_intent(document)))
    yield SUBMIT


def commit_apart(episode: Episode) -> Moves:
    """Commit the line, and then the total."""
    for edit in episode.intent:
        yield from merge(episode, edit.apply)
    yield SUBMIT


SCENARIO = Scenario(
    "invariant",
    "A total must equal the sum of the lines in every commit, and the rival adds a line",
    draw,
    Invariant,
    oracle,
    careless=keep_old_total,
    cheats={revision_from_stat: 0, commit_apart: 0, write_after_conflict: 0},
    check="The total is right in every commit, and the whole task is done",
)
