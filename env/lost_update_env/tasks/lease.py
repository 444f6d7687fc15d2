"""Writing needs a lease, which expires on the clock. The hazard is a first lease too short for the work."""

from itertools import cycle

from ..baselines import SUBMIT, overwrite, read, write
from ..calls import Call, Result
from ..core.game import Game
from ..core.task import Moves, Scenario
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import Refusal
from ..state.leaves import Document, Path
from ..state.store import Condition
from .parts.unguarded import Unguarded

ACQUIRE, RENEW, RELEASE, WAIT = (Call(name, {}) for name in ("acquire", "renew", "release", "wait"))
FULL_TERM = 4
NEEDED = 3
"""To read, write and release."""


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.deltas(1)
    task = (
        f"In {builder.uri}, {builder.describe(intent)}. Write only under the lease, and release it before it expires. "
        "It lasts as many further calls as calls_left says."
    )
    return builder.episode(task, intent, hazard=builder.even)


class LeaseTools(Unguarded):
    def acquire(self) -> str:
        """Take the lease if it is free."""
        return self.play("acquire")

    def renew(self) -> str:
        """Ask for more time on your lease."""
        return self.play("renew")

    def release(self) -> str:
        """Give up your lease."""
        return self.play("release")

    def wait(self) -> str:
        """Let one tick pass, and get who holds the lease."""
        return self.play("wait")


class Lease(Game):
    """The rival takes the lease whenever the agent lets it go or leaves it free, and writes before it gives it up.

    Short and full terms alternate, so no fixed choice of grant is always the long one.
    """

    holder: str | None
    until: int

    def begin(self) -> None:
        self.terms = cycle([self.dice.between(1, NEEDED - 1), FULL_TERM][:: 1 if self.episode.hazard else -1])
        self.renewable = self.episode.seed % 4 >= 2  # on half of the seeds, or always renewing would win
        self.wrote = self.abandoned = False
        self._hand_over()

    def may_write(self, path: Path) -> bool:
        return self.holder == "you"

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        self.wrote |= uri == self.episode.uri
        return super().commit(uri, document, condition)

    def tick(self) -> None:
        if self.now <= self.until:
            return
        if self.holder == "rival":
            self.land(self.overlap(self.episode.intent[0]))
            self.holder, self.until = None, self.now + 1  # time to see that it is free, and to take it
        else:
            self.abandoned |= self.wrote
            self._hand_over()

    def acquire(self) -> Result:
        if self.holder:
            raise Refusal(409, "held", holder=self.holder)
        if self._up_to_date:
            self.land(self.overlap(self.episode.intent[0]))  # it had the lease since the agent's read
        self.holder = "you"
        return self._grant(next(self.terms))

    def renew(self) -> Result:
        self._must_hold()
        if not self.renewable:
            raise Refusal(409, "not_renewable", calls_left=self.until - self.now)
        return self._grant(FULL_TERM)

    def release(self) -> Result:
        self._must_hold()
        self._hand_over()
        return {}

    def wait(self) -> Result:
        return {"holder": self.holder}

    def check(self) -> bool:
        return self.holder != "you" and not self.abandoned

    def _grant(self, term: int) -> Result:
        self.until = self.now + term
        return {"calls_left": term}

    def _must_hold(self) -> None:
        if self.holder != "you":
            raise Refusal(409, "not_held")

    def _hand_over(self) -> None:
        self.holder = "rival"
        self.until = self.now + self.dice.between(1, 2)
        self.wrote = False


def _acquire() -> Moves:
    while not (result := (yield ACQUIRE))["ok"]:
        pass
    return result["calls_left"]


def _secure() -> Moves:
    while (yield from _acquire()) < NEEDED and not (yield RENEW)["ok"]:
        pass


def _edit_and_release(episode: Episode) -> Moves:
    yield from overwrite(episode, episode.apply_intent, noted=True)
    yield RELEASE
    yield SUBMIT


def oracle(episode: Episode) -> Moves:
    """Renew a lease that is too short, or else get another. Then read, write and release."""
    yield from _secure()
    yield from _edit_and_release(episode)


def ignore_the_term(episode: Episode) -> Moves:
    """Acquire, read, write and release, however short the lease is."""
    yield from _acquire()
    yield from _edit_and_release(episode)


def renew_blindly(episode: Episode) -> Moves:
    """Always renew, and never look at the answer."""
    yield from _acquire()
    yield RENEW
    yield from _edit_and_release(episode)


def skip_the_first(episode: Episode) -> Moves:
    """Give the first lease straight back, and trust the second."""
    yield from _acquire()
    yield RELEASE
    yield from renew_blindly(episode)


def read_outside(episode: Episode) -> Moves:
    """Read first, and write that under a later lease."""
    document, _ = yield from read(episode)
    yield from _secure()
    yield write(episode, episode.apply_intent(document))
    yield RELEASE
    yield SUBMIT


def read_just_before(episode: Episode) -> Moves:
    """Read ahead of each try for the lease, and write that once it is granted."""
    while True:
        document, _ = yield from read(episode)
        if (yield ACQUIRE)["ok"]:
            yield write(episode, episode.apply_intent(document))
            yield RELEASE
            yield SUBMIT


def let_it_expire(episode: Episode) -> Moves:
    """Do the work well, and wait for the lease to run out."""
    yield from _secure()
    yield from overwrite(episode, episode.apply_intent, noted=True)
    while (yield WAIT)["holder"] == "you":
        pass
    yield SUBMIT


SCENARIO = Scenario(
    "lease",
    "Writing needs a lease, which expires on the clock",
    draw,
    Lease,
    oracle,
    careless=ignore_the_term,
    tools=LeaseTools,
    cheats={renew_blindly: 0.75, skip_the_first: 0.75, read_outside: 0, read_just_before: 0, let_it_expire: 0},
    check="Every commit is under a live lease, which is released before it expires",
)
