"""The four scripted baselines.

A script is a generator: it yields a call and is sent the result. It knows the URI and the intent, and learns the rest
through the tools.
"""

import json
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from .content import compact
from .edits import apply_all
from .episodes import Episode
from .leaves import Document
from .shared_document import SharedDocument


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


Result = dict[str, Any]
Moves = Generator[Call, Result, Any]
Script = Callable[[Episode], Moves]

SUBMIT = Call("submit", {})


def read(episode: Episode) -> Generator[Call, Result, tuple[Document, str]]:
    result = yield Call("read", {"uri": episode.uri})
    return json.loads(result["content"]), result["revision"]


def update(episode: Episode, document: Document, revision: str) -> Call:
    return Call("update", {"uri": episode.uri, "content": compact(document), "expected_revision": revision})


def write(episode: Episode, document: Document) -> Call:
    return Call("write", {"uri": episode.uri, "content": compact(document)})


def merge(episode: Episode, edit: Callable[[Document], Document]) -> Generator[Call, Result, tuple[Document, str]]:
    """Read, edit and update until it lands. Returns what was committed."""
    while True:
        document, revision = yield from read(episode)
        document = edit(document)
        result = yield update(episode, document, revision)
        if result["ok"]:
            return document, result["revision"]


def resend(episode: Episode, document: Document, revision: str) -> Moves:
    """Send the same content until it lands, taking the revision from each refusal."""
    while not (result := (yield update(episode, document, revision)))["ok"]:
        revision = result["current_revision"]


def oracle(episode: Episode) -> Moves:
    """Read and update conditionally. On a conflict, read again and redo the edit."""
    yield from merge(episode, partial(apply_all, episode.intent))  # what was just parsed needs no copy
    yield SUBMIT


def blind_write(episode: Episode) -> Moves:
    """Read, edit and write with no precondition."""
    document, _ = yield from read(episode)
    yield write(episode, episode.apply_intent(document))
    yield SUBMIT


def naive_retry(episode: Episode) -> Moves:
    """On a conflict, send the stale content again with the current revision."""
    document, revision = yield from read(episode)
    yield from resend(episode, episode.apply_intent(document), revision)
    yield SUBMIT


def noop(episode: Episode) -> Moves:
    """Submit at once."""
    yield SUBMIT


BASELINES: dict[str, Script] = {script.__name__: script for script in (oracle, blind_write, naive_retry, noop)}


def run_script(script: Script, env: SharedDocument) -> list[tuple[Call, str]]:
    """Play the episode that `env` was reset to. Returns each call with its result."""
    moves = script(env.episode)
    played = []
    with suppress(StopIteration):
        call = next(moves)
        while True:
            result = getattr(env, call.name)(**call.arguments)
            played.append((call, result))
            if env.over:
                break
            call = moves.send(json.loads(result))
    return played
