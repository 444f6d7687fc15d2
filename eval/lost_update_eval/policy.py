"""What every kind of policy provides."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .rollout import Rollout


@dataclass(frozen=True)
class Policy:
    name: str
    play: Callable[[Iterable[Rollout]], Iterator[Rollout]]
    """Yields each rollout once it is over, in any order."""
    weights: str | None = None
    sampling: dict[str, Any] | None = None
    plays: Callable[[str], bool] = field(default=lambda tier: True, repr=False, compare=False)
    """Whether it can play a tier. A script may lack the tools there."""
    batched: bool = False
    """Whether `play` advances all of its rollouts together, and must not be called twice at once."""
    backend: str | None = None
    """What runs a local model."""
    packages: tuple[str, ...] = ()
    """Those whose versions can change what it writes."""
    adapter: Path | None = None
    pinned: bool = True
    """Whether `weights` and `sampling` settle how it plays. What is behind a function or a URL can change unseen."""
    labelled: bool = False
    source: str | None = None
    """The policy behind a label, where no weights tell."""
    abort: Callable[[], None] = field(default=lambda: None, repr=False, compare=False)
    """Makes `play` give up what it is waiting for, in whichever thread. The policy cannot play afterwards."""
    unload: Callable[[], None] = field(default=lambda: None, repr=False, compare=False)
    """Gives a local model's memory back. The next `play` loads it again."""


@contextmanager
def aborting(policies: Iterable[Policy]) -> Iterator[None]:
    """After Ctrl-C or a failure, no policy goes on waiting for an answer."""
    try:
        yield
    except BaseException:
        for policy in policies:
            policy.abort()
        raise
