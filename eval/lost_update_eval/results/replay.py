"""Playing a stored episode's calls again."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest

from lost_update_env.core.file_game import FileGame, file_episode
from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.generate.own_files.checks import unless_it_runs_a_check
from lost_update_env.options import RULES_VERSION, Options
from lost_update_env.tools.shared_document import playing
from lost_update_env.tools.tool_set import resolved
from lost_update_runtime.messages import Message, reached_game
from lost_update_runtime.rollout import Rollout

from ..policy import Policy
from .records import LoggedCommit, Record, make_record

_REPLAYED = (
    *("split", "reward", "task", "preserve", "outcome", "clobbers", "conflicts_seen", "blind_overwrites"),
    *("write_calls", "update_calls", "malformed_calls", "steps", "oracle_steps", "commits", "file_history"),
)
_CHANGED_NOTHING = {"malformed", "out_of_budget", "gave_up"}
_AS_THEN: dict[str | None, dict[str, str]] = {"dropped_update": {"clobber": "damaged"}}


def replay(record: Record) -> list[str]:
    """What comes out differently under today's rules. For an episode of those, it means that it was changed."""
    return list(_differences(record, played_again(record)))


def with_harms(record: Record) -> Record:
    """An earlier format does not say what each clobber cost, so that is found by playing the episode again."""
    if all(commit.harm for commit in record.commits if commit.clobber):
        return record
    with suppress(BadInput), unless_it_runs_a_check():
        commits = [each.model_copy(update=_AS_THEN.get(each.clobber)) for each in played_again(record).commits]
        if _bare(again := record.model_copy(update={"commits": commits})) == _bare(record):
            return again
    return record


def _bare(record: Record) -> list[LoggedCommit]:
    return [commit.model_copy(update={"harm": None}) for commit in record.commits]


def _content(message: Message) -> object:
    """The words for a call that fits no tool are no part of the rules."""
    is_unusable = message["role"] == "tool" and not reached_game(message)
    return "a call that fits no tool" if is_unusable else message.get("content")


def todays_options(record: Record) -> Options:
    options = replace(record.conditions.options, rules_version=RULES_VERSION)
    if record.rules_version == RULES_VERSION:
        return options
    return resolved(replace(options, documents_digest=None), [record.documents_digest])  # they read files otherwise


def played_again(record: Record) -> Record:
    with as_bad_input():  # a scenario that is not registered, or documents that are gone
        options = todays_options(record)
        rollout = _from_calls(record, options) if record.file_history is None else _from_events(record, options)
    rollout.error, rollout.truncated, rollout.turn_limit = record.error, record.truncated, record.turn_limit
    rollout.input_tokens, rollout.output_tokens = record.input_tokens, record.output_tokens
    again = make_record(rollout, Policy(record.policy, iter, record.weights, record.sampling))
    kept = ["labelled", "source", "backend", "setup", "scenario", "request", "commit", "versions"]
    if record.tool_server and record.file_history is not None:  # only that server could answer its calls again
        kept += ["conflicts_seen", "malformed_calls", "steps"]
        kept += ["outcome"] if {record.outcome, again.outcome} <= _CHANGED_NOTHING else []
    return again.model_copy(update={name: getattr(record, name) for name in kept})


def _from_calls(record: Record, options: Options) -> Rollout:
    rollout = Rollout(record.key, options).prompted(record.own_prompt)
    for message in record.messages:
        if message["role"] == "assistant":
            rollout.take(message)
    return rollout


def _from_events(record: Record, options: Options) -> Rollout:
    game = FileGame(file_episode(record.seed, record.tier, options))
    for event in record.file_history or ():
        game.replay(event)
    rollout = Rollout(record.key, options, playing(game))
    rollout.messages = record.messages
    return rollout


def carried_over(record: Record) -> Record | None:
    """An episode of earlier rules under today's, if the agent would have been shown the same. Its score may differ."""
    try:
        again = played_again(record)
    except BadInput:
        return None
    shown = [list(map(_content, each.messages)) for each in (record, again)]
    if record.file_history != again.file_history:
        return None
    both_end = all('"done":true' in str(each[-1]) for each in shown)  # that result holds the score, and nothing follows
    same = shown[0][:-1] == shown[1][:-1] and (both_end or shown[0] == shown[1])
    return again if same and again.tier == record.tier else None


def _differences(record: Record, again: Record) -> Iterator[str]:
    if not any(commit.harm for commit in record.commits):
        again = again.model_copy(update={"commits": _bare(again)})
    contents = (map(_content, each.messages) for each in (record, again))
    for number, (stored, fresh) in enumerate(zip_longest(*contents), 1):
        if stored != fresh:
            yield f"message {number} is {stored!r}, and replays as {fresh!r}"
    counts = () if record.lost_updates is None else ("lost_updates", "damage", "wrong_values")
    for name in (*_REPLAYED, *(("met", "document") if record.met is not None else ()), *counts):
        if getattr(record, name) != getattr(again, name):
            yield f"{name} is {getattr(record, name)!r}, and replays as {getattr(again, name)!r}"
