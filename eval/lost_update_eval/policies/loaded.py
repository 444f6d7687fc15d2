"""The one local model that is in memory. This imports no torch, since most evaluations have no such model."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lost_update_runtime.backends import Backend


@dataclass
class Loaded:
    backend: "Backend | None" = None
    key: Hashable = None
    context: int = 0

    def close(self) -> None:
        backend, self.backend = self.backend, None
        if backend:
            backend.close()


KEPT: ContextVar[Loaded | None] = ContextVar("kept", default=None)


@contextmanager
def keeping_the_model() -> Iterator[None]:
    """For several evaluations of the same policies and model options, which then load a base model once."""
    token = KEPT.set(loaded := Loaded())
    try:
        yield
    finally:
        KEPT.reset(token)
        loaded.close()
