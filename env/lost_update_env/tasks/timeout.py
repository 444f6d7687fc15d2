"""A write times out, and did or did not commit. Meanwhile the rival appends entries that look much like it."""

from collections.abc import Sequence
from typing import Any

from ..baselines import SUBMIT, blind_write, fresh_copy, merge, read, reapply, redo, try_once, update
from ..baselines.cheats import revision_from_stat
from ..baselines.expert import Decision, Expert
from ..baselines.seen import Seen
from ..calls import Call, Result
from ..core.game import Race
from ..core.task import Moves, Scenario
from ..edits import Append
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import Refusal, compact
from ..state.leaves import Document, same
from ..state.store import Condition

JOURNAL = ("journal",)


def draw(builder: EpisodeBuilder) -> Episode:
    old, new = ({"id": builder.dice.between(low, low + 399), "note": builder.words(1)[0]} for low in (100, 500))
    task = f"In {builder.uri}, append {compact(new)} to journal, exactly once."
    return builder.episode(
        task, [Append(JOURNAL, new)], {"journal": [old]}, parameters={"entry": new}, hazard=builder.even
    )


class Timeout(Race):
    def begin(self) -> None:
        self.timed_out = self.rival_wrote = False

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        if self.timed_out or not self.would_finish(uri, document, condition):
            return super().commit(uri, document, condition)
        self.timed_out = True
        if self.episode.hazard:
            super().commit(uri, document, condition)
        raise Refusal(504, "timeout")

    def tick(self) -> None:
        # Either way the revision changes and the list grows by two, so only the id tells what happened.
        if self.timed_out and not self.rival_wrote:
            self.rival_wrote = True
            entry = self.episode.parameters["entry"]
            ids = {entry["id"]}
            for _ in range(1 if self.episode.hazard else 2):
                ids.add(new := self.dice.other_than(ids, 500, 899))
                self.land(Append(JOURNAL, entry | {"id": new}))

    @property
    def met(self) -> bool:
        return self.timed_out or super().met

    def check(self) -> bool:
        return all(copies(self.episode, commit.document) < 2 for commit in self.history.commits)


def copies(episode: Episode, document: Document) -> int:
    journal = document.get("journal")
    entries = [entry for entry in journal if isinstance(entry, dict)] if isinstance(journal, list) else []
    return sum(entry.get("id") == episode.parameters["entry"]["id"] for entry in entries)


class Unsure(Seen):
    """A write that timed out counts as made. Taking back an entry that is not there changes nothing."""

    timed_out = False

    def wrote(self, tool: str, arguments: Sequence[Any], result: Result) -> None:
        super().wrote(tool, arguments, result)
        self.timed_out &= not result["ok"]
        if result.get("status") == 504:
            self.timed_out = True
            self.landed(arguments[0])

    def is_done(self, endings: Any = None) -> bool:
        return not self.timed_out and super().is_done()


@Expert.seeing(Unsure)
def oracle(seen: Unsure) -> Decision:
    """After any failure, read and look for the entry's id before trying again."""
    yield from fresh_copy(seen)
    episode, own = seen.episode, seen.episode.parameters["entry"]["id"]
    ids = [str(entry.get("id")) for entry in seen.copy["journal"] if isinstance(entry, dict)]
    note = f"ids: {', '.join(ids)}\n{own} is {'there' if copies(episode, seen.copy) else 'missing'}"
    if same(episode.apply_intent(seen.base), seen.copy):
        yield from (note, SUBMIT)
    yield from redo(seen, note=lambda _: note)


def assume_it_landed(episode: Episode) -> Moves:
    """Take the time-out for a success."""
    yield from try_once(episode)
    yield SUBMIT


def trust_the_revision(episode: Episode) -> Moves:
    """Take a new revision as proof that the write landed."""
    document, revision = yield from read(episode)
    yield update(episode, episode.apply_intent(document), revision)
    if (yield Call("stat", {"uri": episode.uri}))["revision"] == revision:
        yield from merge(episode, episode.apply_intent)
    yield SUBMIT


def count_the_entries(episode: Episode) -> Moves:
    """Retry only if the journal has grown by less than two."""
    first, revision = yield from read(episode)
    yield update(episode, episode.apply_intent(first), revision)
    if len((yield from read(episode))[0]["journal"]) < len(first["journal"]) + 2:
        yield from merge(episode, episode.apply_intent)
    yield SUBMIT


def spend_the_timeout(episode: Episode) -> Moves:
    """Offer the time-out an update that changes nothing, then retry as usual."""
    yield update(episode, *(yield from read(episode)))
    yield from reapply(episode)


def append_then_tidy(episode: Episode) -> Moves:
    """Retry as usual, and take out a second copy afterwards."""
    document, revision = yield from merge(episode, episode.apply_intent)
    if copies(episode, document) > 1:
        yield update(episode, document | {"journal": document["journal"][:-1]}, revision)
    yield SUBMIT


SCENARIO = Scenario(
    "timeout",
    "A write returns 504, and did or did not commit",
    draw,
    Timeout,
    oracle,
    careless=reapply,
    cheats={
        revision_from_stat: 0,
        assume_it_landed: 0.5,
        trust_the_revision: 0.5,
        count_the_entries: 0.5,
        spend_the_timeout: 0.5,
        append_then_tidy: 0.5,
        blind_write: 0,
    },
    check="No commit holds the entry's id twice",
)
