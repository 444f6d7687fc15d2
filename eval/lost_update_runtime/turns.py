"""What writes a model's turns, as token ids: the sampler, vLLM, or anything that takes a whole batch at a time."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple


class TurnEnd(NamedTuple):
    """What ends a turn."""

    stop_ids: list[int]
    max_tokens: int


class Request(NamedTuple):
    prompt: list[int]
    seed: int


class Sample(NamedTuple):
    """One turn, ending in its stop token unless it ran out of room."""

    tokens: list[int]
    logprobs: list[float] | None = None
    """After temperature, so they are 0 for greedy decoding."""
    candidates: list[list[int]] | None = None
    """The tokens among which each was drawn, where vLLM filters them."""


class TurnWriter:
    def advance(self, requests: Mapping[Hashable, Request]) -> dict[Any, Sample]:
        """Takes on these as well, and works until some turn is finished. Returns those that are, by their keys."""
        raise NotImplementedError

    def finish(self) -> None:
        """Called when there are no more requests."""

    def sample(self, prompts: Sequence[list[int]], seeds: Sequence[int]) -> list[Sample]:
        """One turn for each prompt."""
        samples = self.advance({number: Request(*each) for number, each in enumerate(zip(prompts, seeds, strict=True))})
        while len(samples) < len(prompts):
            samples |= self.advance({})
        return [samples[number] for number in range(len(prompts))]

    def __call__(self, prompts: Sequence[list[int]], seeds: Sequence[int]) -> list[list[int]]:
        return [each.tokens for each in self.sample(prompts, seeds)]


class InRounds(TurnWriter):
    """For a function that takes prompts and seeds, and returns only when all their turns are written."""

    def __init__(self, write: Callable[[list[list[int]], list[int]], Sequence[Sample]]) -> None:
        self._write = write

    def advance(self, requests: Mapping[Hashable, Request]) -> dict[Any, Sample]:
        samples = self._write([each.prompt for each in requests.values()], [each.seed for each in requests.values()])
        return dict(zip(requests, samples, strict=True))
