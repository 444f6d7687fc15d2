"""How models are run, and the table of backends. Nothing here imports torch."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import Any

from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.options import one_of

BACKENDS = {
    "sampler": "lost_update_runtime.backends:TransformersBackend",
    "generate": "lost_update_runtime.backends:TransformersBackend",
    "vllm": "lost_update_runtime.vllm_backend:VllmBackend",
}
"""Each is a `backends.Backend`, and is imported when it is first used."""
DTYPES = ("auto", "bfloat16", "float16", "float32")
BOUNDS: dict[str, tuple[float, float]] = {
    "temperature": (0, 100),
    "top_p": (0.001, 1),
    "max_turn_tokens": (1, math.inf),
    "batch_size": (1, math.inf),
    "tensor_parallel_size": (1, math.inf),
    "concurrency": (1, 1024),
    "timeout": (0.01, math.inf),
    "retries": (0, math.inf),
}
MAX_PROMPT_CHARACTERS = 200_000
THINKING_TEMPERATURE = 0.6
"""What Qwen3's model card advises. Greedy decoding sends a model that thinks into endless repetitions."""


@dataclass(frozen=True)
class ModelOptions:
    """How models are run. Scripts ignore all of it."""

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
    extra_body: dict[str, Any] = field(default_factory=dict)
    """Fields for each request to an endpoint. None leaves one out."""
    as_served: bool = False
    """Score an endpoint even if it drops a part of the conversation."""
    system_prompt: str | None = None
    """Takes the place of the game's own."""
    extra_turn_tokens: int = 0
    """Added to a local model's default room for a turn."""

    def __post_init__(self) -> None:
        with as_bad_input():
            object.__setattr__(self, "backend", one_of("backend", self.backend, ("auto", *BACKENDS)))
            object.__setattr__(self, "dtype", one_of("dtype", self.dtype, DTYPES))
        for name, (least, most) in BOUNDS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                allowed = f"at least {least}" if most == math.inf else f"from {least} to {most}"
                raise BadInput(f"{name} cannot be {value}: it must be {allowed}")
        if self.system_prompt is not None and not 0 < len(self.system_prompt) <= MAX_PROMPT_CHARACTERS:
            raise BadInput(f"a system prompt must have from 1 to {MAX_PROMPT_CHARACTERS:,} characters")
        if taken := sorted(self.extra_body.keys() & {"model", "messages", "tools", "stream", "n"}):
            raise BadInput(f"--extra-body cannot set {taken[0]}")
        if (share := self.gpu_memory_utilization) is not None and not 0 < share <= 1:
            raise BadInput(f"--gpu-memory-utilization must be above 0 and at most 1, not {share}")

    def sampling(self, **more: Any) -> dict[str, Any]:
        """The settings that change what a model writes."""
        names = ("top_p", "max_turn_tokens", "sampling_seed")
        settings = {"temperature": self.temperature or 0.0} | {name: getattr(self, name) for name in names}
        if self.system_prompt:
            settings["system_prompt"] = self.prompt_digest
        return settings | more

    @property
    def prompt_digest(self) -> str | None:
        return self.system_prompt and hashlib.sha256(self.system_prompt.encode()).hexdigest()[:12]
