"""Where a failed episode left the right play, and what the expert would have done there.

The episode is played again. After each turn, the expert says how many turns a win would still take. The mistake is the
write that lost the episode, or else the first turn after which that number never reached a new low. So a detour
that the agent came back from, such as a spare `stat`, is none. A task whose oracle can only play from the start marks
the first call that differs from the oracle's.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from lost_update_env import TASKS, Call, ToolSet
from lost_update_env.baselines import Turn, script_turns
from lost_update_env.baselines.advice import has_expert, take_over
from lost_update_env.core.history import Commit
from lost_update_env.errors import BadInput
from lost_update_env.generate.own_files.checks import unless_it_runs_a_check
from lost_update_env.state.leaves import Document
from lost_update_env.tools.tool_set import exchanges, restarted
from lost_update_runtime.messages import Message, reached_game, script_message, unusable_calls
from lost_update_runtime.rollout import Rollout

from .records import Record
from .replay import todays_options

_WRITES = {"update", "write", "edit", "create", "delete"}
_CAUSE_OF_OUTCOME = {
    "blind_overwrite": "unconditional_write",
    "stale_resend": "write_without_read",
    "dropped_update": "old_copy",
    "damaged": "miscopy",
    "wrong_edit": "wrong_value",
    "failed_check": "broken_rule",
    "untested": "untested",
    "malformed": "unusable_call",
    "out_of_budget": "did_not_stop",
    "gave_up": "early_stop",
}


class Mistake(NamedTuple):
    cause: str
    turn: int | None = None
    """Counted from 0. None where the episode cannot be played again, and its outcome gives the cause."""
    expected: Call | None = None
    wrong_values: tuple[dict[str, Any], ...] = ()
    """Changes from the document that the expert's write would have left to the one that the agent's left."""


def mistake_in(record: Record) -> Mistake:
    """`record` has a score below 1."""
    found = None
    if record.file_history is None and record.tool_server is None:
        # Its scenario may not be registered, or its documents may be gone.
        with suppress(BadInput, ValueError), unless_it_runs_a_check():
            found = _by_replay(record)
    return found or Mistake(_CAUSE_OF_OUTCOME[record.outcome])


def _by_replay(record: Record) -> Mistake | None:
    rollout = Rollout(record.key, todays_options(record))
    turns = [message for message in record.messages if message["role"] == "assistant"]
    told = [message["content"] for message in record.messages if message["role"] == "tool" and reached_game(message)]
    number, rest = 0, _right_play(rollout, 0)
    best = rest
    for taken, turn in enumerate(turns, 1):
        if not best or rollout.over:
            break
        rollout.take(turn)
        agrees = bool(rest) and _calls(turn) == _calls(script_message(rest[0].call))
        before, rest = rest, rest[1:] if agrees else _right_play(rollout, taken)
        if before and not rest and rollout.env.grade.clobbers:
            number, best = taken - 1, before
            break
        # Repeating a call can use up the rival's moves, which shortens the way and is no progress.
        is_idle = not agrees and taken > 1 and _calls(turn) == _calls(turns[taken - 2])
        if rest and len(rest) < len(best) and not is_idle:
            number, best = taken, rest
    if not best or number == len(turns):
        return None
    own = _after(rollout.env, turns[:number])
    if (shown := list(_results(own))) != told[: len(shown)]:  # under earlier rules
        return None
    return _compared(own, _after(rollout.env, turns[:number]), turns[number], best[0].call)


def _right_play(rollout: Rollout, turns: int) -> list[Turn]:
    """Empty where nothing is known to win."""
    env = rollout.env
    if has_expert(env.episode.tier):
        return [] if rollout.over else take_over(_after(env, rollout.turns).env) or []
    return [] if turns else list(script_turns(TASKS[env.episode.tier].oracle, restarted(env)))


def _after(env: ToolSet, turns: list[Message]) -> Rollout:
    rollout = Rollout.of(restarted(env))
    for turn in turns:
        rollout.take(turn)
    return rollout


def _results(rollout: Rollout) -> Iterator[str]:
    return (each["content"] for each in rollout.messages if each["role"] == "tool" and reached_game(each))


def _calls(turn: Message) -> list[tuple[str, Any]]:
    """With JSON texts as their values, whatever their layout."""

    def value(argument: Any) -> Any:
        with suppress(ValueError, TypeError, RecursionError):
            return json.loads(argument)
        return argument

    functions = (call["function"] for call in turn.get("tool_calls") or ())
    return [
        (each["name"], {name: value(item) for name, item in given.items()} if isinstance(given, dict) else given)
        for each in functions
        for given in [each["arguments"]]
    ]


class _Effect(NamedTuple):
    tool: str | None
    """By its default name. None for a turn that ends the episode, or that reaches no tool of the game."""
    commit: Commit | None
    raced: bool
    """Whether the rival wrote during the turn."""


def _effect(rollout: Rollout, turn: Message) -> _Effect:
    history = rollout.env.history
    calls, commits = len(history.calls), len(history.commits)
    rollout.take(turn)
    tool = next((name for name, _ in history.calls[calls:] if name not in ("submit", "decline")), None)
    new = history.commits[commits:]
    own = next((each for each in new if not each.rival_edit), None)
    return _Effect(tool, own, any(each.rival_edit for each in new))


def _meant(expert: Rollout) -> Document | None:
    """The document in its last call, if that was an update, whether or not it landed."""
    tool, arguments, _ = exchanges(expert.env)[-1]
    return expert.env.episode.format.parse(arguments[1]) if tool == "update" else None


def _compared(agent: Rollout, expert: Rollout, turn: Message, expected: Call) -> Mistake:
    """The two rollouts stand just ahead of `turn`."""
    earlier, messages, lost = agent.turns, len(agent.messages), agent.env.grade.lost_updates
    own, right = _effect(agent, turn), _effect(expert, script_message(expected))
    wrong_values: list[dict[str, Any]] = []
    if unusable_calls(agent.messages[messages:]):
        cause = "unusable_call"
    elif agent.over and _calls(turn)[:1] == _calls(script_message(expected)):
        cause = "early_stop"
    elif agent.over and not own.tool:
        cause = "wrong_tool" if expert.over else "early_stop"
    elif expert.over:
        cause = "did_not_stop"
    elif earlier and _calls(turn) == _calls(earlier[-1]):
        cause = "repeated_call"
    elif own.tool == "write" and right.tool != "write" and (right.tool != "read" or agent.env.grade.clobbers):
        cause = "unconditional_write"
    elif own.tool in _WRITES and right.tool == "read":
        cause = "write_without_read"
    elif own.tool != right.tool:
        cause = "wrong_tool"
    elif own.commit:
        # The rival moves ahead of a right write, and may have let the agent's wrong one pass.
        wanted = _meant(expert) if right.raced and not own.raced else right.commit and right.commit.document
        if wanted:
            wrong_values = agent.env.episode.format.changes(wanted, own.commit.document)
        grade = agent.env.grade
        cause = "old_copy" if grade.lost_updates > lost else "miscopy" if grade.clobbers else "wrong_value"
    else:
        cause = "wrong_argument"
    return Mistake(cause, len(earlier), expected, tuple(wrong_values))
