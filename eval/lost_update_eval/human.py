"""A person at the terminal as the agent."""

import inspect
import json
from collections.abc import Iterable, Iterator

from lost_update_env import tools_of

from .messages import call_message
from .policy import Policy
from .rollout import Rollout
from .terminal import printable

HELP = """Type one call a line. The URI is filled in for you.
  read | stat | submit | update REVISION JSON | write JSON | create JSON | delete REVISION"""


def _play(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
    for rollout in rollouts:
        print(*(message["content"] for message in rollout.messages), HELP, sep="\n\n")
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
                print(HELP)
        print()
        yield rollout


def _parse(line: str, rollout: Rollout) -> tuple[str, dict[str, str]] | None:
    name = line.split()[0].lower()
    tool = tools_of(rollout.env).get(name)
    if tool is None:
        return None
    parameters = inspect.signature(tool).parameters
    typed = [parameter for parameter in ("expected_revision", "content") if parameter in parameters]
    words = line.split(maxsplit=len(typed) or 1)[1:]
    if len(words) != len(typed):
        return None
    given = {"uri": rollout.env.episode.uri, **dict(zip(typed, words, strict=True))}
    return name, {parameter: given[parameter] for parameter in parameters}


HUMAN = Policy("you", _play)
