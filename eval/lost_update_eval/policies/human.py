"""A person at the terminal as the agent."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator

from lost_update_env import SharedDocument, ToolSet, tools_of
from lost_update_env.terminal import printable
from lost_update_runtime.messages import call_message
from lost_update_runtime.rollout import Rollout

from ..policy import Policy

HELP = """Type one call a line. The URI is filled in for you.
  read | stat | submit | update REVISION JSON | write JSON | create JSON | delete REVISION"""


_LINE = re.compile(r"(\S+)\s*(doc://\S+)?(.*)", re.DOTALL)
_LAST = ("content", "event", "operation", "reason")
"""These are typed last, since the last argument takes the rest of the line."""
_WORD = re.compile(r"'[^']*'(?!\S)|\S+")


def _typed(tool: Callable[..., str]) -> list[inspect.Parameter]:
    parameters = (each for each in inspect.signature(tool).parameters.values() if each.name != "uri")
    return sorted(parameters, key=lambda each: each.name in _LAST)


def _help(env: ToolSet) -> str:
    if type(env) is SharedDocument and not env.episode.others:
        return HELP
    calls = (" ".join([name, *(each.name.upper() for each in _typed(tool))]) for name, tool in tools_of(env).items())
    lead = "Type one call a line, with 'single quotes' round a value that has spaces."
    if any("uri" in inspect.signature(tool).parameters for tool in tools_of(env).values()):
        lead += " The URI is filled in for you, unless one follows the name."
    return f"{lead}\n  {' | '.join(calls)}"


def _play(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
    for rollout in rollouts:
        usage = _help(rollout.env)
        print(*(printable(message["content"]) for message in rollout.messages), usage, sep="\n\n")
        while not rollout.over:
            try:
                line = input("> ").strip()
            except EOFError:
                break
            call = _parse(line, rollout) if line else None
            if call:
                result = json.loads(rollout.take(call_message(*call))[0]["content"])
                content = result.pop("content", None)  # on a line of its own and unescaped, ready to copy
                print(printable(json.dumps(result) + (f"\n{content}" if content else "")))
            elif line:
                print(usage)
        print()
        yield rollout


def _words(text: str, most: int) -> list[str]:
    """The last one takes the rest of the text."""
    found = list(_WORD.finditer(text))
    words = [word[0] for word in found]
    if 0 < most < len(found):
        words[most - 1 :] = [text[found[most - 1].start() :]]
    return [word[1:-1] if re.fullmatch(r"'[^']*'", word) else word for word in words]


def _parse(line: str, rollout: Rollout) -> tuple[str, dict[str, object]] | None:
    first, uri, rest = _LINE.fullmatch(line).groups()  # type: ignore[union-attr]
    tools = tools_of(rollout.env)
    name = first if first in tools else {each.lower(): each for each in tools}.get(first.lower())
    if name is None:
        return None
    tool = tools[name]
    if uri and "uri" not in inspect.signature(tool).parameters:  # a dialect has renamed it, so it is typed in its turn
        rest = uri + rest
    typed = _typed(tool)
    words = _words(rest, len(typed))
    if not sum(each.default is each.empty for each in typed) <= len(words) <= len(typed):
        return None
    given: dict[str, object] = {"uri": uri or rollout.env.episode.uri}
    for parameter, word in zip(typed, words, strict=False):
        given[parameter.name] = int(word) if parameter.annotation is int and re.fullmatch(r"-?\d{1,99}", word) else word
    return name, {key: given[key] for key in inspect.signature(tool).parameters if key in given}


HUMAN = Policy("you", _play)
