"""The rival answers every attempt. On a look-alike it answers only the first one to four."""

from itertools import islice

from ..baselines import SUBMIT, read, reapply, update
from ..baselines.cheats import revision_from_stat, write_after_conflict
from ..baselines.notes import working
from ..calls import Call
from ..core.task import Moves, Scenario
from ..edits import Edit
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import compact
from ..state.leaves import Document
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


def _try(episode: Episode, times: int) -> Moves:
    for number in range(1, times + 1):
        document, revision = yield from read(episode)
        yield working(episode, document)
        if (yield update(episode, episode.apply_intent(document), revision))["ok"]:
            yield SUBMIT
        yield f"conflict {number} of {CONFLICTS}"
    yield DECLINE


def oracle(episode: Episode) -> Moves:
    """Read and update until it lands, and decline after the fifth conflict."""
    return _try(episode, CONFLICTS)


def decline_early(episode: Episode) -> Moves:
    """Decline after the first conflict."""
    return _try(episode, 1)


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
