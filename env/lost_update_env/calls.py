"""A tool call, and its result."""

from typing import Any, NamedTuple

Result = dict[str, Any]


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


class Exchange(NamedTuple):
    """A call that reached the game and its result, in the default words whatever the dialect."""

    tool: str
    arguments: tuple[Any, ...]
    result: Result


SUBMIT = Call("submit", {})
ANSWER = Call("", {})
"""A turn with words and no call. It ends the episode where no tool does."""
