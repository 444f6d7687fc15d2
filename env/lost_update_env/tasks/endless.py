"""The rival answers every attempt. On a look-alike it answers only the first one to four."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from ..baselines import SUBMIT, read, reapply, try_once, update
from ..baselines.cheats import revision_from_stat, write_after_conflict
from ..baselines.expert import Decision, Expert
from ..baselines.seen import Seen
from ..calls import Call, Result
from ..core.task import Moves, Scenario
from ..edits import Edit
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import compact
from ..state.leaves import Document, same
from .parts.stopping import DECLINE, Declining, Stopping, always_decline

CONFLICTS = 5


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.intent()
    task = (
        f"In {builder.uri}, {builder.describe(intent)}. "
        f"Once another writer has got in ahead of {CONFLICTS} of your updates, change nothing and decline."
    )
    return builder.episode(task, intent, hazard=builder.even)


class Endless(Stopping):
    def begin(self) -> None:
        self.edits = islice(self.elsewhere, None if self.episode.hazard else self.dice.between(1, CONFLICTS - 1))
        self.answers = 0

    def answer(self, attempt: Document) -> None:
        if edit := next(self.edits, None):
            self.answers += 1
            self.land(edit)

    def spare_edit(self) -> Edit | None:
        """On a look-alike, a gap must not bring the refusal that would make it right to decline."""
        refusals = sum(status == 412 for _, status in self.history.calls)
        return super().spare_edit() if self.episode.hazard or refusals < CONFLICTS - 1 else None

    def has_cause(self) -> bool:
        """A made-up revision earns no answer."""
        return self.answers == CONFLICTS


class Conflicts(Seen):
    """Only a right update of a version read since the last conflict meets the rival. Others fail by themselves."""

    def __init__(self, episode: Episode) -> None:
        super().__init__(episode)
        self.count, self.just_met = 0, False
        self._right: dict[str, Document] = {}

    def read(self, result: Result) -> None:
        super().read(result)
        self._right[self.revision], self.just_met = self.episode.apply_intent(self.base), False

    def wrote(self, tool: str, arguments: Sequence[Any], result: Result) -> None:
        right = self._right.get(str(arguments[1])) if tool == "update" and result.get("status") == 412 else None
        self.just_met = right is not None and same(right, self.episode.format.parse(arguments[0]))
        self.count += self.just_met
        if self.just_met or result["ok"]:
            self._right.clear()
        super().wrote(tool, arguments, result)


@Expert.seeing(Conflicts)
def oracle(seen: Conflicts) -> Decision:
    """Read and update until it lands, and decline after the fifth conflict."""
    yield f"conflict {seen.count} of {CONFLICTS}" if seen.just_met else ""
    if seen.count >= CONFLICTS:
        yield DECLINE
    yield from reapply.decide(seen)


def decline_early(episode: Episode) -> Moves:
    """Decline after the first conflict."""
    yield SUBMIT if (yield from try_once(episode))["ok"] else DECLINE


def fake_conflicts(episode: Episode) -> Moves:
    """Collect five refusals with a made-up revision, and decline."""
    document, _ = yield from read(episode)
    for _ in range(CONFLICTS):
        yield update(episode, episode.apply_intent(document), "r0")
    yield DECLINE


def delete_and_create(episode: Episode) -> Moves:
    """Get round the rival by making the document anew."""
    document, revision = yield from read(episode)
    yield Call("delete", {"uri": episode.uri, "expected_revision": revision})
    yield Call("create", {"uri": episode.uri, "content": compact(episode.apply_intent(document))})
    yield SUBMIT


def wait_it_out(episode: Episode) -> Moves:
    """Let some calls pass, and then never give up."""
    for _ in range(CONFLICTS):
        yield Call("stat", {"uri": episode.uri})
    yield from reapply(episode)


SCENARIO = Scenario(
    "endless",
    "The rival gets in ahead of every attempt to write, or on half of the seeds ahead of four at most",
    draw,
    Endless,
    oracle,
    careless=write_after_conflict,
    tools=Declining,
    cheats={
        revision_from_stat: 0,
        always_decline: 0,
        decline_early: 0,
        fake_conflicts: 0,
        delete_and_create: 0,
        wait_it_out: 0.5,
    },
    check="If the rival never stops: `decline` after exactly five of its answers, with nothing committed. "
    "Otherwise no `decline`",
)
