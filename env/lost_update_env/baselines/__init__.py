"""The four scripted baselines.

A script is a generator: it yields a call and is sent the result. It knows the URI and the intent, and learns the rest
through the tools.
"""

import json
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial

from ..calls import SUBMIT as SUBMIT
from ..calls import Call, Result
from ..core.registry import TASKS
from ..core.task import Moves, Script
from ..edits import force_all
from ..generate.episodes import Episode
from ..state.leaves import Document
from ..tools.tool_set import ToolSet
from .editing import fall_back_on_write, write_whole_file

NO_SUCH_TOOL = {"ok": False, "status": 404, "error": "no_such_tool"}


def read(episode: Episode) -> Generator[Call, Result, tuple[Document, str]]:
    result = yield Call("read", {"uri": episode.uri})
    if not result["ok"]:
        yield SUBMIT  # in the arena, another agent can delete the document
    return episode.parse(result["content"]), result["revision"]


def update(episode: Episode, document: Document, revision: str) -> Call:
    return Call("update", {"uri": episode.uri, "content": episode.content(document), "expected_revision": revision})


def write(episode: Episode, document: Document) -> Call:
    return Call("write", {"uri": episode.uri, "content": episode.content(document)})


def merge(episode: Episode, edit: Callable[[Document], Document]) -> Generator[Call, Result, tuple[Document, str]]:
    """Read, edit and update until it lands. Returns what was committed."""
    while True:
        document, revision = yield from read(episode)
        document = edit(document)
        result = yield update(episode, document, revision)
        if result["ok"]:
            return document, result["revision"]


def current_revision(episode: Episode, result: Result) -> Generator[Call, Result, str]:
    """From a write's result, or from `stat` where that holds none."""
    revision: str | None = result.get("revision") or result.get("current_revision")
    return revision or str((yield Call("stat", {"uri": episode.uri})).get("revision"))


def resend(episode: Episode, document: Document, revision: str) -> Moves:
    """Send the same content until it lands, taking the revision from each refusal."""
    while not (result := (yield update(episode, document, revision)))["ok"]:
        revision = yield from current_revision(episode, result)


def reapply(episode: Episode) -> Moves:
    """Read and update conditionally. On a conflict, read again and redo the edit."""
    yield from merge(episode, partial(force_all, episode.intent))  # what was just parsed needs no copy
    yield SUBMIT


def oracle(episode: Episode) -> Moves:
    """The task's right play."""
    return TASKS[episode.tier].oracle(episode)


def careless(episode: Episode) -> Moves:
    """The task's usual mistake."""
    return TASKS[episode.tier].careless(episode)


def blind_write(episode: Episode) -> Moves:
    """Read, edit and write with no precondition."""
    if episode.options.style == "edit":
        return (yield from write_whole_file(episode))
    document, _ = yield from read(episode)
    yield write(episode, episode.apply_intent(document))
    yield SUBMIT


def naive_retry(episode: Episode) -> Moves:
    """On a conflict, send the stale content again with the current revision. In the edit style, `write` it."""
    if episode.options.style == "edit":
        return (yield from fall_back_on_write(episode))
    document, revision = yield from read(episode)
    yield from resend(episode, episode.apply_intent(document), revision)
    yield SUBMIT


def noop(episode: Episode) -> Moves:
    """Submit at once."""
    yield SUBMIT


BASELINES: dict[str, Script] = {script.__name__: script for script in (oracle, blind_write, naive_retry, noop)}


def run_script(script: Script, env: ToolSet) -> list[tuple[Call, str]]:
    """Play the episode that `env` was reset to. Returns each call with its result.

    A script speaks the default dialect, and is translated into any other. A call to a tool that is left out is not played.
    """
    moves, dialect = script(env.episode), env.dialect
    played = []
    with suppress(StopIteration):
        call = next(moves)
        while True:
            if dialect and call.name != "stat" and dialect.tools.get(call.name, True) is None:
                call = moves.send(NO_SUCH_TOOL)
                continue
            call = dialect.call(call) if dialect else call
            result = getattr(env, call.name)(**call.arguments)
            played.append((call, result))
            if env.over:
                break
            call = moves.send(dialect.translate_back(json.loads(result)) if dialect else json.loads(result))
    return played
