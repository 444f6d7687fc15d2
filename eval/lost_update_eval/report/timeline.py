"""An episode as one list of events, agent and rival together, for the terminal and the report."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.console import Console
from rich.text import Text

from lost_update_env.terminal import printable
from lost_update_runtime.messages import Message, reached_game

from ..results.mistakes import Mistake, mistake_in
from ..results.records import ERROR, LoggedCommit, Record
from .causes import CAUSES
from .glossary import OUTCOME_MEANINGS, task_entry
from .rounding import number

MOST_LISTED = 5
"""Of the values that one call harmed."""
_LINE = re.compile(r"line \d+")


class Event(NamedTuple):
    author: str
    text: str
    result: str = ""
    diff: tuple[str, ...] = ()
    clobber: str = ""
    """What the call lost or damaged, if it did."""
    call: dict[str, Any] | None = None
    """Its `name` and `arguments`. None for the agent's words, and for the rival."""
    turn: int | None = None
    """The agent's, counted from 0."""


def instruction(record: Record) -> str:
    return next((str(message.get("content")) for message in record.messages if message["role"] == "user"), "")


def timeline(record: Record) -> list[Event]:
    if record.in_folder:
        return list(_from_file_history(record))
    events = []
    step = 0
    for turn, text, call, answer in _calls(record.messages):
        result, in_game = str(answer.get("content", "")), bool(answer) and reached_game(answer)
        step += in_game
        own: list[LoggedCommit] = []
        ahead: list[Event] = []
        behind: list[Event] = []
        for commit in (commit for commit in record.commits if in_game and commit.step == step):
            if commit.author == "agent":
                own.append(commit)
                continue
            later = any(each.uri == commit.uri for each in own)
            (behind if later else ahead).append(_rivals(commit))
        events += [*ahead, Event("agent", text, result, *_effects(record, own), call, turn), *behind]
    return events


def _from_file_history(record: Record) -> Iterator[Event]:
    for event in record.file_history or ():
        commits = [each for each in record.commits if (each.step, each.author) == (event.step, event.author)]
        if event.author == "rival":
            yield from map(_rivals, commits)
        elif event.action == "read":
            yield Event("agent", "reads the file")
        elif event.text is None:
            yield Event("agent", f"leaves {event.left} in the file's place", "", *_effects(record, commits))
        else:
            version = {"name": "writes the file", "arguments": {"text": event.text}}
            yield Event("agent", "writes the file", "", *_effects(record, commits), version)


def _rivals(commit: LoggedCommit) -> Event:
    where = f" to {commit.uri}" if commit.uri else ""
    return Event("rival", f"commits {commit.revision}{where}", diff=_diff(commit.changes))


def _effects(record: Record, own: list[LoggedCommit]) -> tuple[tuple[str, ...], str]:
    """What these commits changed, and what they harmed."""
    note = " ".join(_harm_note(record, commit) for commit in own if commit.clobber)
    return _diff([change for commit in own for change in commit.changes]), note


def failed_check(record: Record) -> str:
    if record.outcome != "failed_check":
        return ""
    return f"Failed check: {task_entry(record.tier).check or f'that of the scenario {record.tier}'}."


def _harm_note(record: Record, commit: LoggedCommit) -> str:
    """Which value was lost, and whose it was."""
    if commit.harm is None:
        return f"{OUTCOME_MEANINGS[str(commit.clobber)]}."
    if commit.harm.erased:
        theirs = [change for place in commit.harm.erased for change in record.commits[place].changes]
        unread = "" if commit.clobber in ("damaged", "dropped_update") else ", which the agent had not read"
        return f"Lost update. This call erased the rival's change{unread}: {_listed(theirs)}."
    if commit.harm.changes:
        own = [commit.changes[place] for place in commit.harm.changes]
        return f"Damage. This call changed what the document held, which was no part of the task: {_listed(own)}."
    earlier = record.commits[: record.commits.index(commit)]
    if any(each.clobber and each.uri == commit.uri for each in earlier):
        return "Damage. What an earlier call broke is still there."
    return (
        "Damage. This call reordered or broke the document, or set a counter without reading the rival's latest count."
    )


def _listed(changes: list[dict[str, Any]]) -> str:
    more = [f"and {len(changes) - MOST_LISTED} more"] if len(changes) > MOST_LISTED else []
    return "; ".join([*map(_in_words, changes[:MOST_LISTED]), *more])


def _in_words(change: dict[str, Any]) -> str:
    name = ".".join(change["path"])
    if "before" not in change:
        return f"{name} added as {_value(change, 'after')}"
    if "after" not in change:
        return f"{name} removed, which was {_value(change, 'before')}"
    return f"{name} from {_value(change, 'before')} to {_value(change, 'after')}"


def _calls(messages: list[Message]) -> Iterator[tuple[int, str, dict[str, Any] | None, Message]]:
    """What the agent said, and each call: in one line, as it was made, and with its result."""
    results = (message for message in messages if message["role"] == "tool")
    for turn, message in enumerate(message for message in messages if message["role"] == "assistant"):
        fields = message.get("attached", {}) | message
        for words in (fields.get("reasoning_content") or fields.get("reasoning"), message.get("content")):
            if words:
                yield turn, str(words), None, {}
        if not (message.get("content") or message.get("tool_calls")):
            yield turn, "(nothing)", None, {}
        for call in (each["function"] for each in message.get("tool_calls") or ()):
            yield turn, _in_one_line(call["name"], call["arguments"]), call, next(results, {})


def _in_one_line(name: str, arguments: Any) -> str:
    if isinstance(arguments, dict):
        arguments = " ".join(f"{k}={v if isinstance(v, str) else _json(v)}" for k, v in arguments.items())
    return f"{name} {arguments}".rstrip()


def marked_event(events: list[Event], mistake: Mistake | None) -> int | None:
    """The place of the call at which the agent left the right play, or else of the first that did harm."""
    if mistake is None or mistake.turn is None:
        return next((place for place, event in enumerate(events) if event.clobber), None)
    own = [place for place, event in enumerate(events) if event.turn == mistake.turn]
    return next((place for place in own if events[place].call), own[-1])


def mistake_note(mistake: Mistake) -> str:
    """With the values that the expert's write would have left."""

    def wanted(change: dict[str, Any]) -> str:
        right, left = (_value(change, side) if side in change else "absent" for side in ("before", "after"))
        return f"{'.'.join(change['path'])} should be {right}, and is {left}"

    values = "; ".join(map(wanted, mistake.wrong_values[:MOST_LISTED]))
    return f"It left the right play here. {CAUSES[mistake.cause].meaning}{f': {values}' if values else ''}."


def _diff(changes: list[dict[str, Any]]) -> tuple[str, ...]:
    return tuple(
        f"{sign} {'.'.join(change['path'])}: {_value(change, side)}"
        for change in changes
        for sign, side in (("-", "before"), ("+", "after"))
        if side in change
    )


def _value(change: dict[str, Any], side: str) -> str:
    """A line of a text stands as it is, and any other value as JSON."""
    is_line = _LINE.fullmatch(".".join(change["path"])) and isinstance(change[side], str)
    return f"“{change[side]}”" if is_line else _json(change[side])


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def print_timeline(record: Record) -> None:
    console = Console(highlight=False, soft_wrap=True)

    def line(text: str, style: str = "", lead: str = "") -> None:
        # Every line is indented, so that a model cannot write one that passes for the rival's.
        console.print(Text(f"{lead:7}" + printable(text).replace("\n", "\n" + " " * 7), style))

    line(instruction(record), "bold", "task")
    events, mistake = timeline(record), None if record.outcome in ("success", ERROR) else mistake_in(record)
    marked = marked_event(events, mistake)
    for place, event in enumerate(events):
        line(event.text, "magenta" if event.author == "rival" else "cyan", event.author)
        if event.result:
            line(f"-> {event.result}", "dim")
        for change in event.diff:
            line(change, "green" if change[0] == "+" else "red")
        if event.clobber:
            line(event.clobber, "bold red", "!!")
        if place == marked and mistake and mistake.expected:
            line(mistake_note(mistake), "bold yellow", "!!")
            line(_in_one_line(*mistake.expected) or "answers in words", "yellow", "expert")
    line(record.error or f"reward {number(record.reward)}, {record.outcome}", "bold", "score")
    if check := failed_check(record):
        line(check, "bold red", "!!")
