"""An episode as one list of events, agent and rival together, for the terminal and the report."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.console import Console
from rich.text import Text

from ..messages import Message
from ..results.records import Record
from ..terminal import printable

CLOBBER_NOTES = {
    "blind_overwrite": "Lost update: this write erased a rival edit that the agent had not read.",
    "stale_resend": "Lost update: this update erased a rival edit that the agent had not read.",
    "damaged": "Clobber: this commit changed what it had to keep.",
}


class Event(NamedTuple):
    author: str
    text: str
    result: str = ""
    diff: tuple[str, ...] = ()
    clobber: str = ""


def instruction(record: Record) -> str:
    return next((str(message.get("content")) for message in record.messages if message["role"] == "user"), "")


def timeline(record: Record) -> list[Event]:
    events = []
    step = 0
    for text, result in _calls(record.messages):
        in_game = result.startswith('{"ok"')
        step += in_game
        commits = [commit for commit in record.commits if in_game and commit.step == step]
        for rival in (commit for commit in commits if commit.author == "rival"):
            where = f" to {rival.uri}" if rival.uri else ""
            events.append(Event("rival", f"commits {rival.revision}{where}", diff=_diff(rival.changes)))
        own = [commit for commit in commits if commit.author == "agent"]
        note = next((CLOBBER_NOTES.get(commit.clobber, "") for commit in own if commit.clobber), "")
        events.append(Event("agent", text, result, _diff([each for commit in own for each in commit.changes]), note))
    return events


def _calls(messages: list[Message]) -> Iterator[tuple[str, str]]:
    """What the agent said, and each call with its result."""
    results = (str(message.get("content")) for message in messages if message["role"] == "tool")
    for message in (message for message in messages if message["role"] == "assistant"):
        for words in (message.get("reasoning_content"), message.get("content")):
            if words:
                yield str(words), ""
        for call in message.get("tool_calls") or ():
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            if isinstance(arguments, dict):
                arguments = " ".join(f"{k}={v if isinstance(v, str) else _json(v)}" for k, v in arguments.items())
            yield f"{name} {arguments}".rstrip(), next(results, "")


def _diff(changes: list[dict[str, Any]]) -> tuple[str, ...]:
    return tuple(
        f"{sign} {'.'.join(change['path'])}: {_json(change[side])}"
        for change in changes
        for sign, side in (("-", "before"), ("+", "after"))
        if side in change
    )


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def print_timeline(record: Record) -> None:
    console = Console(highlight=False, soft_wrap=True)

    def line(text: str, style: str = "", lead: str = "") -> None:
        # Every line is indented, so that a model cannot write one that passes for the rival's.
        console.print(Text(f"{lead:7}" + printable(text).replace("\n", "\n" + " " * 7), style))

    line(instruction(record), "bold", "task")
    for event in timeline(record):
        line(event.text, "magenta" if event.author == "rival" else "cyan", event.author)
        if event.result:
            line(f"-> {event.result}", "dim")
        for change in event.diff:
            line(change, "green" if change[0] == "+" else "red")
        if event.clobber:
            line(event.clobber, "bold red", "!!")
    line(record.error or f"reward {record.reward:.2f}, {record.outcome}", "bold", "score")
