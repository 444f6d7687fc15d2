"""On-policy imitation (DAgger, arXiv:1011.0686): the model plays, and the expert labels the states that it reaches.

A rollout counts once one of its calls differs from the expert's. Then each of its states that can still be won gives a
lesson: the expert's turn, after the model's own history. Where the two agree, the model's own wording stays. From the
first difference, the expert plays on to the end, so that one lesson holds the whole recovery.

For each such rollout, one in which the two always agree is a lesson too, as the contrast is for a fork.
"""

from collections.abc import Iterator, Sequence

from lost_update_env import TASKS
from lost_update_env.baselines import Turn, script_turns
from lost_update_env.baselines.advice import has_expert, take_over
from lost_update_env.tools.tool_set import restarted
from lost_update_runtime.chat import Chat
from lost_update_runtime.messages import Message, script_message, unusable_calls
from lost_update_runtime.rollout import Rollout

from .lessons import Lesson


def corrections(rollouts: Sequence[Rollout], chat: Chat, weight: float) -> list[list[Lesson]]:
    """For each rollout that counts."""
    corrected: list[list[Lesson]] = []
    agreeing: list[list[Lesson]] = []
    for rollout in rollouts:
        labels, own = dict(_labels(rollout)), rollout.turns
        ids, spans = rollout.tokens.ids, rollout.tokens.turns
        wrong = [number for number, rest in labels.items() if not _agrees(own[number], rest[0])]
        if rollout.truncated and (last := len(own) - 1) in labels.keys() - wrong and not _calls(own[last]):
            wrong.append(last)  # words that ran into the limit are no answer
        right = [spans[number] for number in labels if number not in wrong]
        lessons = [Lesson(ids[: right[-1].stop], right, weight)] if right else []
        for number in wrong:
            rest = labels[number] if number == wrong[0] else labels[number][:1]
            lessons.append(_taught(rollout.fork(number, 0), rest, chat, weight))
        if lessons:
            (corrected if wrong else agreeing).append(lessons)
    contrasts = [each for pair in zip(corrected, agreeing, strict=False) for each in pair]
    return contrasts + corrected[len(agreeing) :]


def _taught(fork: Rollout, turns: list[Turn], chat: Chat, weight: float) -> Lesson:
    ids, spans = fork.tokens.ids, []
    for turn in turns:
        message = script_message(turn.call, turn.note)
        written = chat.turn_ids(message, after_result=bool(fork.turns))
        spans.append(range(len(ids), len(ids) + len(written)))
        ids += written
        if len(spans) < len(turns):
            ids += chat.result_ids(fork.take(message))
    return Lesson(ids, spans, weight)


def _labels(rollout: Rollout) -> Iterator[tuple[int, list[Turn]]]:
    """The right play from each state. An oracle that can only play from the start stops where the model leaves it."""
    episode, own = rollout.env.episode, rollout.turns
    if has_expert(episode.tier):
        for number in range(len(own)):
            if (rest := take_over(rollout.fork(number, 0).env)) and number + len(rest) <= episode.options.budget:
                yield number, rest
        return
    play = list(script_turns(TASKS[episode.tier].oracle, restarted(rollout.env)))
    for number, (turn, label) in enumerate(zip(own, play, strict=False)):
        yield number, play[number:]
        if not _agrees(turn, label):
            return


def _agrees(own: Message, label: Turn) -> bool:
    return _calls(own) == _calls(script_message(label.call)) and not unusable_calls([own])


def _calls(turn: Message) -> list[object]:
    return [call["function"] for call in turn.get("tool_calls") or ()]
