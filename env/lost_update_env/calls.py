"""A tool call, and its result."""

from typing import Any, NamedTuple

Result = dict[str, Any]


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


SUBMIT = Call("submit", {})
