"""Forks: a gradient for a group whose rollouts all score alike, with no oracle and no knowledge of the task.

One rollout of such a group is forked, and its branches play on in the game as it then stood:

1. Starting over. After the last failed call, the model is shown the prompt alone, and so it is after every further one.
   What it knows how to do at the start, it can then do in a state that it has never seen.
2. Each tool. If no branch has done better, one begins with each tool's name, and the model writes the arguments.

The best branch becomes a lesson, in its true history. The weight is its return less the rollout's, if that is above 0.
Its turns ahead of the fork count too. They are the model's own samples, so they only hold it where it was.

For each such lesson, one group that won with no spare call gives its rollout as a lesson of the same weight. Without
that contrast, a model that learns to retry after a refusal retries after a success too.
"""

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from lost_update_env.calls import ANSWER
from lost_update_env.tools.tool_set import close, ends_in_words, offered
from lost_update_runtime.chat import Chat
from lost_update_runtime.messages import script_message
from lost_update_runtime.rollout import Rollout

from .lessons import Lesson
from .returns import Play, returns

ANY_TURN = 0.25
"""How often the tools are tried at any turn of a failed rollout, and not after its last failed call."""
ANYWAY = 0.15
"""How often they are tried on a failed rollout once starting over has won for another. Most such branches are junk."""


class Fork(NamedTuple):
    rollout: Rollout
    turn: int
    branches: list[Rollout]

    def lesson(self, turn_cost: float) -> Lesson | None:
        """A play that did not end its episode counts 0, so that no turn of junk is learnt."""
        siblings = [self.rollout, *(each for each in self.branches if len(each.tokens.turns) > self.turn)]
        paid = returns([Play.of(each)._replace(cut=not _ended(each)) for each in siblings], turn_cost)
        best = siblings[paid.index(max(paid))].tokens
        return Lesson(best.ids, best.turns, max(paid) - paid[0]) if max(paid) > paid[0] else None


class Found(NamedTuple):
    """Lessons, by where they come from."""

    starting_over: list[Lesson]
    each_tool: list[Lesson]
    contrasts: list[Lesson]


def search(
    rollouts: Sequence[Rollout],
    chat: Chat,
    play: Callable[[list[Rollout]], object],
    tries: int,
    turn_cost: float,
    dice: Random,
) -> Found:
    """`play` is always called twice, so that processes stay in step."""

    def lessons(forks: list[Fork]) -> list[Lesson | None]:
        play([branch for fork in forks for branch in fork.branches])
        return [fork.lesson(turn_cost) for fork in forks]

    first = lessons([_starting_over(each, tries, dice) for each in rollouts])
    won_at = {each: _first_won(each) for each in rollouts if _won(each)}
    tidy = [each for each, turn in won_at.items() if _ended(each) and turn == len(each.turns) - 1]
    rest = [each for each, found in zip(rollouts, first, strict=True) if not found and each not in tidy]
    rest = [each for each in rest if each in won_at or not any(first) or dice.random() < ANYWAY]
    second = lessons([_each_tool(each, won_at.get(each), chat, dice) for each in rest])
    over, by_tool = list(filter(None, first)), list(filter(None, second))
    pairs = zip(tidy, over + by_tool, strict=False)
    return Found(over, by_tool, [Lesson(each.tokens.ids, each.tokens.turns, lesson.weight) for each, lesson in pairs])


def _starting_over(rollout: Rollout, tries: int, dice: Random) -> Fork:
    fork = Fork(rollout, _after_last_failure(rollout), [])
    for _ in range(tries if fork.turn and not _won(rollout) else 0):
        fork.branches.append(branch := rollout.fork(fork.turn, dice.getrandbits(62)))
        branch.forgets = True
    return fork


def _each_tool(rollout: Rollout, won_at: int | None, chat: Chat, dice: Random) -> Fork:
    """A rollout that won is forked at `won_at`, where its reward became whole. Only a shorter play is better then."""
    turns = len(rollout.turns)
    if won_at is not None:
        turn = won_at
    elif not (turn := _after_last_failure(rollout)) or dice.random() < ANY_TURN:
        turn = dice.randrange(turns)
    fork = Fork(rollout, turn, [])
    openings = [chat.call_opening(name, turn > 0) for name in offered(rollout.env)]
    if ends_in_words(rollout.env):
        openings.append(chat.turn_ids(script_message(ANSWER), turn > 0)[:-1])
    for opening in openings:
        fork.branches.append(branch := rollout.fork(turn, dice.getrandbits(62)))
        branch.opening, branch.most_turns = opening, None if won_at is None else max(turns - 1, turn + 1)
    return fork


def _won(rollout: Rollout) -> bool:
    return rollout.env.reward == 1


def _ended(rollout: Rollout) -> bool:
    """By its own choice, and not by running out of calls."""
    return rollout.env.history.submitted and not (rollout.cut or rollout.truncated)


def _first_won(rollout: Rollout) -> int:
    """The first turn ahead of which the reward was whole, or else the last."""
    last = len(rollout.turns) - 1
    for turn in range(1, last):
        close((fork := rollout.fork(turn, 0)).env)
        if _won(fork):
            return turn
    return last


def _after_last_failure(rollout: Rollout) -> int:
    """0 if no turn followed one that failed."""
    return max((turn + 1 for turn in rollout.failed_turns if turn + 1 < len(rollout.tokens.turns)), default=0)
