"""A versioned document store in memory."""

from collections.abc import Callable
from functools import partial
from hashlib import blake2s
from itertools import count
from typing import NamedTuple, Protocol

from .content import Refusal
from .leaves import Document


class Version(NamedTuple):
    document: Document
    revision: str


class Store(Protocol):
    def get(self, uri: str) -> Version | None: ...

    def commit(self, uri: str, document: Document | None, condition: "Condition") -> str:
        """Check the condition and write, in one step. `None` deletes. Returns the new revision."""


class Condition(NamedTuple):
    """What must hold of the current version for a commit to go through. The default is nothing."""

    revision: str | None = None
    absent: bool = False

    def refusal(self, current: Version | None) -> Refusal | None:
        if self.absent and current is not None:
            return Refusal(409, "already_exists")
        if self.revision is None:
            return None
        if current is None:
            return Refusal(404, "not_found")
        if current.revision != self.revision:
            return Refusal(412, "precondition_failed", current_revision=current.revision)
        return None


TOKEN_FORMS: dict[str, Callable[[str, int], str]] = {
    "short": lambda secret, number: "r" + _digest(secret, number, 2),
    "hash": lambda secret, number: _digest(secret, number, 5),
    "quoted": lambda secret, number: f'"{_digest(secret, number, 3)}"',
    "counter": lambda secret, number: str(2 + int(_digest(secret, -1, 1), 16) + number),
    "counted-hash": lambda secret, number: f"{TOKEN_FORMS['counter'](secret, number)}-{_digest(secret, number, 3)}",
    "number": lambda secret, number: str(
        1 + int(_digest(secret, -1, 2), 16) // 32 + 8 * number + int(_digest(secret, number, 1), 16) % 8
    ),
}
"""Each gives a store's revisions in turn."""
NUMBERS = ("number", "counter")


def _digest(secret: str, number: int, size: int) -> str:
    return blake2s(f"{secret} {number}".encode(), digest_size=size).hexdigest()


class MemoryStore:
    """Revisions are hashed from `secret`, which the agent never sees: repeatable, and not predictable."""

    def __init__(self, secret: str, form: str = "short") -> None:
        self._versions: dict[str, Version] = {}
        self._candidates = map(partial(TOKEN_FORMS[form], secret), count())
        self._issued: set[str] = set()

    def get(self, uri: str) -> Version | None:
        return self._versions.get(uri)

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        if refusal := condition.refusal(self._versions.get(uri)):
            if refusal.result["status"] == 412 and condition.revision not in self._issued:
                refusal.result["message"] = "expected_revision must be the one that came with a read of the document"
            raise refusal
        while (revision := next(self._candidates)) in self._issued:
            pass
        self._issued.add(revision)
        if document is None:
            del self._versions[uri]
        else:
            self._versions[uri] = Version(document, revision)
        return revision
