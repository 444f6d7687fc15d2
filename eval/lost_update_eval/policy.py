"""What every kind of policy provides."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from lost_update_runtime.rollout import Rollout

MOST_FAILURES = 8
ENDPOINT = "openai:"
"""How the name of a model behind an endpoint starts."""


class Command(NamedTuple):
    words: list[str]
    timeout: float


@dataclass(frozen=True)
class Policy:
    name: str
    play: Callable[[Iterable[Rollout]], Iterator[Rollout]]
    """Yields each rollout once it is over, in any order."""
    weights: str | None = None
    sampling: dict[str, Any] | None = None
    plays: Callable[[str], bool] = field(default=lambda tier: True, repr=False, compare=False)
    """Whether it can play a task. A script may lack the tools there."""
    batched: bool = False
    """Whether `play` advances all of its rollouts together, and must not be called twice at once."""
    backend: str | None = None
    """What runs a local model."""
    setup: str | None = None
    """A digest of what else a local model's play depends on, besides `weights`."""
    packages: tuple[str, ...] = ()
    """Those whose versions can change what it writes."""
    adapter: Path | None = None
    folder: Path | None = None
    """Of the adapter, or of a whole local model."""
    pinned: bool = True
    """Whether `weights` and `sampling` settle how it plays. What is behind a function or a URL can change unseen."""
    labelled: bool = False
    source: str | None = None
    """For a labelled policy that is no local model: its name without the label."""
    system_prompt: str | None = None
    """A user's, in the place of the game's."""
    in_folder: Command | None = field(default=None, repr=False, compare=False)
    """Of an agent that works on real files, with tools of its own."""
    abort: Callable[[], None] = field(default=lambda: None, repr=False, compare=False)
    """Makes `play` give up what it is waiting for, in whichever thread. The policy cannot play afterwards."""
    unload: Callable[[], None] = field(default=lambda: None, repr=False, compare=False)
    """Gives a local model's memory back. The next `play` loads it again."""


@dataclass
class Failures:
    """Those of a policy's latest episodes. After too many, the rest are not tried."""

    causes: list[str] = field(default_factory=list)
    has_scored: bool = False

    def scored(self) -> None:
        self.causes, self.has_scored = [], True

    @property
    def verdict(self) -> str | None:
        """The error of an episode that is not tried."""
        causes = self.causes
        return (
            f"not tried, after {MOST_FAILURES} failures in a row: {causes[-1]}" if causes[MOST_FAILURES - 1 :] else None
        )


def in_threads(
    episode: Callable[[Rollout], Rollout], rollouts: Iterable[Rollout], concurrency: int, abort: Callable[[], None]
) -> Iterator[Rollout]:
    """Plays that many episodes at once. `abort` must make those that are running return."""
    waiting = iter(rollouts)
    with ThreadPoolExecutor(concurrency) as pool:
        try:
            running = {pool.submit(episode, rollout) for rollout in islice(waiting, concurrency)}
            while running:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (each.result() for each in sorted(done, key=lambda each: bool(each.exception())))
                running |= {pool.submit(episode, rollout) for rollout in islice(waiting, len(done))}
        except BaseException:
            abort()
            raise


@contextmanager
def aborting(policies: Iterable[Policy]) -> Iterator[None]:
    """After Ctrl-C or a failure, no policy goes on waiting for an answer."""
    try:
        yield
    except BaseException:
        for policy in policies:
            policy.abort()
        raise
