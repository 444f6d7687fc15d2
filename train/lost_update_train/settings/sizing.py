"""Fitting a run to its GPU, by the settings that change its memory and speed, and not what it learns."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lost_update_env.errors import BadInput

from .cards import FILL, GIB, NONE, USABLE, Card
from .config import Config
from .memory import Episode, Needs, Shape, needs

SHARE, BUDGET = "vllm_gpu_memory_utilization", "token_budget"
MICRO_BATCH, PARTS = "per_device_train_batch_size", "gradient_accumulation_steps"
ROOMY_CACHE = 16
"""The episodes that vLLM should be able to hold at once, before the update gets more. With fewer, rollouts queue."""


class Fit(NamedTuple):
    card: Card
    settings: dict[str, Any]
    """Those that were chosen."""
    needs: Needs
    vllm: float
    """Its whole share, in bytes."""

    @property
    def total(self) -> float:
        return self.needs.total(self.vllm)

    @property
    def cached_tokens(self) -> float:
        return (self.vllm - self.needs.vllm) / self.needs.cached_token if self.vllm else math.inf

    def __str__(self) -> str:
        parts = f"{self.needs.model / GIB:.1f} for the model and adapter, {self.needs.step / GIB:.1f} for a step"
        if self.vllm:
            parts += f", {self.vllm / GIB:.1f} for vLLM with a cache of {self.cached_tokens:,.0f} tokens"
        if self.needs.warm_start:
            parts += f". The warm start takes {self.needs.warm_start / GIB:.1f} beside the model"
        chosen = f"Sized for {self.card}: {flags(self.settings)}." if self.settings else f"This fits {self.card}."
        return f"{chosen}\nEstimated memory: {self.total / GIB:.1f} GiB, of which {parts}."


def flags(settings: dict[str, Any]) -> str:
    return " ".join(f"--{key} {str(value).lower()}" for key, value in settings.items())


@dataclass(frozen=True)
class Sizing:
    config: Config
    args: Any
    """The GRPOConfig of `config`."""
    shape: Shape
    episode: Episode
    rival: Shape | None = None

    def fit(self, card: Card) -> Fit:
        """Raises BadInput, with settings that would fit, if the user's own leave no way."""
        if found := self._best(card, self.config.is_open):
            return found
        least = min(self._candidates(card, self.config.is_open), key=self._least)
        if least.vllm and not self.config.is_open(SHARE) and least.total <= card.room:
            cause = f"{SHARE} leaves vLLM no room for its weights and one episode on {card}"
        else:
            cause = f"this run needs about {self._least(least) / GIB:.1f} GiB of each GPU, which does not fit {card}"
        raise BadInput(f"{cause}. {self._remedy(card)} To skip this estimate, pass --card {NONE}")

    def _remedy(self, card: Card) -> str:
        def not_stored(key: str) -> bool:
            return key not in self.config.stored_keys

        remedies: list[dict[str, Any]] = [
            {},
            {"gradient_checkpointing": True},
            {"dtype": "bfloat16" if card.bfloat16 else "float16"},
            {"use_vllm": True},
            {"use_vllm": False, "merge_adapter": False},
        ]
        for more in remedies:
            if all(map(not_stored, more)) and (found := self._having(more)._best(card, not_stored)):
                return f"It would with {flags(more | found.settings)}."
        least = min(map(self._least, self._candidates(card, not_stored)))
        return f"Take a smaller model, --size small, or a card of {math.ceil(least / FILL / USABLE)} GB or more."

    def _best(self, card: Card, is_open: Callable[[str], bool]) -> Fit | None:
        """The largest update that leaves vLLM a roomy cache, or else the one that leaves it most."""
        fitting = [each for each in self._candidates(card, is_open) if self._least(each) <= card.room]
        fitting = [each for each in fitting if each.cached_tokens >= self._longest_request]
        roomy = min(ROOMY_CACHE, self._rollouts) * self.episode.usual
        return max(fitting, key=lambda each: min(each.cached_tokens, roomy), default=None)

    def _candidates(self, card: Card, is_open: Callable[[str], bool]) -> Iterator[Fit]:
        """From the fastest to the smallest."""
        for settings in self._updates(is_open):
            sized = self._having(settings)
            found = needs(self.shape, sized.config.recipe, sized.args, self.episode, self.rival)
            share = self.args.vllm_gpu_memory_utilization if found.vllm else 0
            if found.vllm and is_open(SHARE):
                tokens = max(self._rollouts * self.episode.usual, 2 * self._longest_request)
                room = min(found.left_for_vllm(card.room), found.vllm + tokens * found.cached_token)
                settings = settings | {SHARE: (share := max(1, math.floor(100 * room / card.memory)) / 100)}
            yield Fit(card, settings, found, share * card.memory)

    def _updates(self, is_open: Callable[[str], bool]) -> Iterator[dict[str, Any]]:
        """A step keeps its rollouts, and takes them in more parts."""
        args, budget = self.args, self.config.recipe.token_budget
        micro, parts = args.per_device_train_batch_size, args.gradient_accumulation_steps
        budgets: list[dict[str, Any]] = [{}]
        while budget and is_open(BUDGET) and (budget := budget // 2) * 2 > self.episode.tokens:
            budgets.append({BUDGET: budget})
        yield from budgets
        # With these, the size of a micro-batch decides the loss or when the weights change.
        fixed = args.loss_type == "bnpo" or args.top_entropy_quantile < 1 or "steps_per_generation" in self.config.grpo
        if is_open(MICRO_BATCH) and is_open(PARTS) and not fixed:
            for ways in (ways for ways in range(2, micro + 1) if micro % ways == 0):
                yield from (each | {MICRO_BATCH: micro // ways, PARTS: parts * ways} for each in budgets)

    def _having(self, settings: dict[str, Any]) -> "Sizing":
        args = copy(self.args)
        vars(args).update(settings)
        return replace(self, config=self.config.having(**settings), args=args)

    def _least(self, fit: Fit) -> float:
        """Its total, with the smallest cache that vLLM starts with."""
        smallest = fit.needs.vllm + fit.needs.cached_token * self._longest_request
        return fit.needs.total(max(fit.vllm, smallest))

    @property
    def _rollouts(self) -> int:
        return int(self.args.generation_batch_size // self.args.world_size * self.args.vllm_tensor_parallel_size)

    @property
    def _longest_request(self) -> int:
        return int(self.args.vllm_max_model_length or self.episode.prompt + self.episode.tokens)
