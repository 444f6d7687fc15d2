"""The four scripted baselines.

A script is a generator: it yields a call and is sent the result. It knows the URI and the intent, and learns the rest
through the tools.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

from ..calls import ANSWER, Call, Result
from ..calls import SUBMIT as SUBMIT
from ..core.registry import TASKS
from ..core.task import Moves, Script
from ..edits import force_all
from ..errors import BadInput
from ..generate.episodes import Episode
from ..state.leaves import Document
from ..tools.tool import Step
from ..tools.tool_set import ToolSet, answer_in_words, last_result, step
from .editing import fall_back_on_write, write_whole_file
from .expert import Decision, Expert
from .notes import working
from .seen import Endings, Seen

NO_SUCH_TOOL = {"ok": False, "status": 404, "error": "no_such_tool"}


def read(episode: Episode) -> Generator[Call, Result, tuple[Document, str]]:
    result = yield Call("read", {"uri": episode.uri})
    if not result["ok"]:
        yield SUBMIT  # in the arena, another agent can delete the document
    return episode.format.parse_shown(result["content"]), result.get("revision", "")


def update(episode: Episode, document: Document, revision: str) -> Call:
    return Call(
        "update", {"uri": episode.uri, "content": episode.format.render(document), "expected_revision": revision}
    )


def write(episode: Episode, document: Document) -> Call:
    return Call("write", {"uri": episode.uri, "content": episode.format.render(document)})


def try_once(episode: Episode) -> Generator[Call, Result, Result]:
    """Read, edit and update, with no retry. Returns the update's result."""
    document, revision = yield from read(episode)
    return (yield update(episode, episode.apply_intent(document), revision))


def overwrite(episode: Episode, edit: Callable[[Document], Document], noted: bool = False) -> Moves:
    """Read, edit and write with no precondition. Returns what was written."""
    document, _ = yield from read(episode)
    if noted:
        yield working(episode, document)
    yield write(episode, edited := edit(document))
    return edited


def merge(
    episode: Episode, edit: Callable[[Document], Document], note: Callable[[Document], str] | None = None
) -> Generator[Call | str, Result, tuple[Document, str]]:
    """Read, edit and update until it lands. Returns what was committed. `note` is given each read."""
    while True:
        document, revision = yield from read(episode)
        if note:
            yield note(document)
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


def fresh_copy(seen: Seen, endings: Endings | None = None, tool: str = "read") -> Decision:
    """Submit if nothing is left to do, and read if there is no copy to go by."""
    if seen.gone or seen.is_done(endings):  # in the arena, another agent can delete the document
        yield SUBMIT
    if not seen.fresh:
        yield Call(tool, {"uri": seen.episode.uri})


def redo(seen: Seen, endings: Endings | None = None, note: Callable[[Document], str] | None = None) -> Decision:
    """Update the fresh copy, so that it has the task done once."""
    episode, base = seen.episode, seen.base
    yield note(base) if note else working(episode, base)
    yield update(episode, force_all(next(iter(endings(base))) if endings else episode.intent, base), seen.revision)


@Expert
def reapply(seen: Seen) -> Decision:
    """Read and update conditionally. On a conflict, read again and redo the edit."""
    yield from fresh_copy(seen)
    yield from redo(seen)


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
    yield from overwrite(episode, episode.apply_intent, noted=True)
    yield SUBMIT


def naive_retry(episode: Episode) -> Moves:
    """On a conflict, send the stale content again with the current revision. With a text-editing tool, `write` it."""
    if episode.options.style == "edit":
        return (yield from fall_back_on_write(episode))
    document, revision = yield from read(episode)
    yield working(episode, document)
    yield from resend(episode, episode.apply_intent(document), revision)
    yield SUBMIT


def noop(episode: Episode) -> Moves:
    """Submit at once."""
    yield SUBMIT


BASELINES: dict[str, Script] = {script.__name__: script for script in (oracle, blind_write, naive_retry, noop)}


class Turn(NamedTuple):
    note: str
    call: Call
    result: str


def script_turns(script: Script, env: ToolSet, take: Callable[[str, Call], Step] | None = None) -> Iterator[Turn]:
    """Play the episode that `env` was reset to. `take` makes each call, and is given its note.

    A script speaks the default dialect, and is translated into any other. A tool that is left out is never called.
    """
    moves, dialect, notes = script(env.episode), env.dialect, []
    answer: Any = None
    while True:
        try:
            call = moves.send(answer)
        except StopIteration:
            return
        if isinstance(call, str):
            notes.append(call)
        elif (own := dialect.call(call) if dialect else call) is None:
            answer = NO_SUCH_TOOL
        else:
            call, note = own, "\n".join(filter(None, notes))
            result, done, malformed = take(note, call) if take else _step(env, call)
            if malformed and dialect and dialect.api:
                raise BadInput(
                    f"{call.name}'s schema refuses this game's calls, so drop that rule or set `uri`: {result}"
                )
            if malformed:  # it spends nothing, so a script could repeat it for ever
                raise TypeError(f"a script's call fits no tool: {result}")
            yield Turn(note, call, result)
            if done:
                return
            answer, notes = last_result(env, result), []


def _step(env: ToolSet, call: Call) -> Step:
    return Step("", answer_in_words(env)) if call is ANSWER else step(env, *call)


def run_script(script: Script, env: ToolSet) -> list[tuple[Call, str]]:
    """Play the episode that `env` was reset to. Returns each call with its result."""
    return [(turn.call, turn.result) for turn in script_turns(script, env) if turn.call is not ANSWER]
