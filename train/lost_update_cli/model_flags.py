"""How models are run, as flags. `ModelOptions` has their defaults, and checks their values."""

from collections.abc import Callable
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lost_update_runtime.options import BACKENDS, DTYPES, ModelOptions

from .flags import Command, extra_fields, flag_group, prompt_in

_FLAGS: dict[str, Any] = {
    "system_prompt": Annotated[Path | None, Option(metavar="FILE", help="Your own, for models and endpoints.")],
    "temperature": Annotated[
        float | None, Option(help="0 is greedy. Default: 0, or 0.6 for a local model that thinks.")
    ],
    "top_p": Annotated[float, Option(help="For sampling.")],
    "max_turn_tokens": Annotated[int | None, Option(help="Default for local models: fits the document.")],
    "sampling_seed": Annotated[int, Option(help="For local models.")],
    "thinking": Annotated[bool | None, Option(help="Default: as the adapter was trained, or else off.")],
    "backend": Annotated[str, Option(help=f"For local models: auto, {', '.join(BACKENDS)}.")],
    "dtype": Annotated[str, Option(help=f"One of {', '.join(DTYPES)}.")],
    "batch_size": Annotated[int | None, Option(help="Episodes that a local model plays at once.")],
    "gpu_memory_utilization": Annotated[float | None, Option(help="vLLM's share of each GPU. Default: what is free.")],
    "tensor_parallel_size": Annotated[int, Option(help="GPUs that vLLM spreads a model over.")],
    "base_url": Annotated[str | None, Option(help="The endpoint of openai:MODEL.")],
    "api_key_env": Annotated[
        str | None,
        Option(help="The variable that holds the endpoint's key. Default: OPENAI_API_KEY, for OpenAI alone."),
    ],
    "extra_body": Annotated[
        str | None, Option(metavar="JSON", help="Fields for each request to an endpoint. null leaves one out.")
    ],
    "as_served": Annotated[bool, Option("--as-served", help="Score an endpoint that drops the text beside a call.")],
    "concurrency": Annotated[int, Option(help="Episodes of an endpoint or a program at once.")],
    "timeout": Annotated[float, Option(help="Seconds for one request, or an agent's episode.")],
    "retries": Annotated[int, Option(help="For rate limits, 5xx answers and time-outs.")],
}


def _options(extra_body: str | None, system_prompt: Path | None = None, **plain: Any) -> ModelOptions:
    prompt = prompt_in(system_prompt) if system_prompt else None
    return ModelOptions(extra_body=extra_fields(extra_body), system_prompt=prompt, **plain)


def _group(*names: str) -> Callable[[Command], Command]:
    flags = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(ModelOptions, name, None), annotation=_FLAGS[name])
        for name in names
    ]
    return flag_group("models", flags, _options)


model_flags = _group(*_FLAGS)
few_model_flags = _group("temperature", "base_url", "api_key_env", "extra_body", "as_served")
