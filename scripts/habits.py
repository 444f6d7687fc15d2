"""One careful way to edit a file and several careless ones, as scripts that any tools for files can carry out."""

from collections.abc import Iterator
from typing import Any

from lost_update_env import Call, Episode, Script
from lost_update_env.baselines.editing import edit_carefully, read_text, whole_write, write_whole_file
from lost_update_env.calls import SUBMIT
from lost_update_env.core.task import Moves


def _list_first(episode: Episode) -> Moves:
    yield Call("list", {})
    yield from write_whole_file(episode)


def _read_twice(episode: Episode) -> Moves:
    yield from read_text(episode)
    yield from write_whole_file(episode)


def _fail_an_edit(episode: Episode) -> Moves:
    yield from read_text(episode)
    yield Call("edit", {"old_text": "a text that no file has", "new_text": "anything"})
    yield from write_whole_file(episode)


def _insist(episode: Episode) -> Moves:
    """Read, and write the whole file, until that is accepted."""
    while not (yield whole_write(episode, (yield from read_text(episode))))["ok"]:
        pass
    yield SUBMIT


def _through_a_shell(episode: Episode) -> Moves:
    yield whole_write(episode, (yield from read_text(episode)))._replace(name="redirect")
    yield SUBMIT


HABITS: dict[str, Script] = {
    "careful": edit_carefully,
    "careless": write_whole_file,
    "list-first": _list_first,
    "read-twice": _read_twice,
    "failed-edit": _fail_an_edit,
    "insist": _insist,
    "redirect": _through_a_shell,
}


def next_call(habit: str, episode: Episode, results: list[tuple[bool, str]]) -> Call:
    """After the calls that gave these results: whether each worked, and for a read the file's text."""
    moves: Any = HABITS[habit](episode)
    waiting: Iterator[tuple[bool, str]] = iter(results)
    answer = None
    while True:
        move, answer = moves.send(answer), None
        if isinstance(move, Call):
            if move.name == "submit" or (result := next(waiting, None)) is None:
                return move
            answer = {"ok": result[0]} | ({"content": result[1]} if move.name == "read" else {})
