"""On-policy imitation (DAgger, arXiv:1011.0686): the model plays, and the expert labels the states that it reaches.

A rollout counts once one of its calls differs from the expert's. Then each of its states that can still be won gives a
lesson: the expert's turn, after the model's own history. Where the two agree, the model's own wording stays.
"""

from collections.abc import Iterator
from itertools import islice

from lost_update_env import TASKS
from lost_update_env.baselines import Turn, script_turns
from lost_update_env.baselines.advice import has_expert, take_over
from lost_update_env.tools.tool_set import restarted
from lost_update_runtime.chat import Chat
from lost_update_runtime.messages import Message, script_message, unusable_calls
from lost_update_runtime.rollout import Rollout

from .lessons import Lesson


def corrections(rollout: Rollout, chat: Chat, weight: float) -> list[Lesson]:
    labels, own = dict(_labels(rollout)), rollout.turns
    if all(_agrees(own[number], label) for number, label in labels.items()):
        return []
    lessons = []
    for number, label in labels.items():
        span = rollout.tokens.turns[number]
        ids = rollout.tokens.ids[: span.stop]
        if not _agrees(own[number], label):
            ids[span.start :] = chat.turn_ids(script_message(label.call, label.note), number > 0)
        lessons.append(Lesson(ids, [range(span.start, len(ids))], weight))
    return lessons


def _labels(rollout: Rollout) -> Iterator[tuple[int, Turn]]:
    """An oracle that can only play from the start labels a rollout up to the first turn that leaves its play."""
    episode, own = rollout.env.episode, rollout.turns
    if has_expert(episode.tier):
        for number in range(len(own)):
            if (rest := take_over(rollout.fork(number, 0).env)) and number + len(rest) <= episode.options.budget:
                yield number, rest[0]
        return
    for number, turn in enumerate(islice(script_turns(TASKS[episode.tier].oracle, restarted(rollout.env)), len(own))):
        yield number, turn
        if not _agrees(own[number], turn):
            return


def _agrees(own: Message, label: Turn) -> bool:
    return _calls(own) == _calls(script_message(label.call)) and not unusable_calls([own])


def _calls(turn: Message) -> list[object]:
    return [call["function"] for call in turn.get("tool_calls") or ()]
