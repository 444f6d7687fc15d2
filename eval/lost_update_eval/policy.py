"""What every kind of policy provides."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .errors import BadInput
from .rollout import Rollout


@dataclass(frozen=True)
class Policy:
    name: str
    play: Callable[[Iterable[Rollout]], Iterator[Rollout]]
    """Yields each rollout once it is over, in any order."""
    weights: str | None = None
    sampling: dict[str, Any] | None = None
    plays: Callable[[str], bool] = field(default=lambda tier: True, repr=False, compare=False)
    """Whether it can play a tier. A script may lack the tools there."""
    batched: bool = False
    """Whether `play` advances all of its rollouts together, and must not be called twice at once."""


@dataclass(frozen=True)
class ModelOptions:
    """How models are run. Scripts and Python policies ignore all of it."""

    temperature: float | None = None
    """None is greedy, except for a local model that thinks."""
    top_p: float = 1.0
    max_turn_tokens: int | None = None
    sampling_seed: int = 0
    thinking: bool | None = None
    backend: str = "auto"
    dtype: str = "auto"
    batch_size: int | None = None
    gpu_memory_utilization: float | None = None
    tensor_parallel_size: int = 1
    base_url: str | None = None
    api_key_env: str | None = None
    """None gives OPENAI_API_KEY to OpenAI, and no key to any other host."""
    concurrency: int = 8
    timeout: float = 120.0
    retries: int = 5
    extra_turn_tokens: int = 0
    """Added to a local model's default room for a turn."""

    def __post_init__(self) -> None:
        for name in ("temperature", "top_p", "timeout"):
            if math.isnan(getattr(self, name) or 0):
                raise BadInput(f"{name} cannot be nan")
        if (share := self.gpu_memory_utilization) is not None and not 0 < share <= 1:
            raise BadInput(f"--gpu-memory-utilization must be above 0 and at most 1, not {share}")

    def sampling(self, **more: Any) -> dict[str, Any]:
        """The settings that change what a model writes."""
        names = ("top_p", "max_turn_tokens", "sampling_seed")
        return {"temperature": self.temperature or 0.0} | {name: getattr(self, name) for name in names} | more
