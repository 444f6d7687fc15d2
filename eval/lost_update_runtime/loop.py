"""The loop in which a local model plays, in training and in evaluation.

Each episode asks for its next turn as soon as its last one has been answered, whatever the others are doing.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from hashlib import blake2s
from itertools import islice
from typing import NamedTuple

from lost_update_env.tools.tool_set import close

from .chat import Chat
from .rollout import Rollout
from .turns import Request, Sample, TurnEnd, TurnWriter


class Room(NamedTuple):
    """In tokens."""

    turn: TurnEnd
    context: int
    completion: float = math.inf
    """For all turns and results together."""
    shorter_turns: Mapping[str, int] = {}
    """For tasks that get less than `turn` allows."""


def play(
    rollouts: Iterable[Rollout], chat: Chat, writer: TurnWriter, room: Room, at_once: int, seed: int = 0
) -> Iterator[Rollout]:
    """Yields each rollout once it is over, with its `tokens`. A fork goes on from those that it has."""
    waiting, live = iter(rollouts), 0
    ready: list[Rollout] = []
    while True:
        new = list(islice(waiting, at_once - live - len(ready)))
        for rollout in new:
            rollout.tokens.ids = rollout.tokens.ids or chat.prompt_ids(rollout.messages, rollout.env)
            rollout.truncated |= not rollout.over and len(rollout.tokens.ids + rollout.opening) >= room.context
        yield from (rollout for rollout in new if rollout.over)
        ready += [rollout for rollout in new if not rollout.over]
        if not (ready or live):
            if new:
                continue
            return writer.finish()
        requests: dict[Hashable, Request] = {each: Request(each.context, _seed(seed, each)) for each in ready}
        finished = writer.advance(requests)
        live, ready = live + len(ready) - len(finished), []
        for rollout, sample in finished.items():
            _take(rollout, sample, chat, room)
            if rollout.over:
                close(rollout.env)
                yield rollout
            else:
                ready.append(rollout)


def _take(rollout: Rollout, sample: Sample, chat: Chat, room: Room) -> None:
    tokens, before = rollout.tokens, rollout.tokens.ids
    rollout.turn_limit = room.shorter_turns.get(rollout.key.tier, room.turn.max_tokens)
    end = tokens.prompt_length + room.completion
    if rollout.opening:
        sample = Sample(rollout.opening + sample.tokens)
    written = sample.tokens[: int(min(rollout.turn_limit, end - len(before)))]
    rollout.input_tokens += len(before)
    rollout.output_tokens += len(written)
    tokens.ids = before + written
    tokens.turns.append(range(len(before), len(tokens.ids)))
    tokens.samples.append(sample)
    results = rollout.take(chat.parse(written, before, rollout.env))
    rollout.truncated = not results and written[-1] not in room.turn.stop_ids
    if not rollout.over:
        answered = tokens.ids + chat.result_ids(results)
        rollout.truncated = len(answered) >= min(end, room.context)
        tokens.ids = tokens.ids if rollout.truncated else answered


def _seed(seed: int, rollout: Rollout) -> int:
    """The same for every policy and every batch, so that a comparison is paired in its luck as well."""
    key = f"{seed} {tuple(rollout.key)} {len(rollout.messages)}"
    return int.from_bytes(blake2s(key.encode(), digest_size=7).digest())
