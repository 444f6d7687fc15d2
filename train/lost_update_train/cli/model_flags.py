"""How models are run, as flags."""

import inspect
from pathlib import Path
from typing import Annotated

from typer import Option

from lost_update_eval.runtime.options import BACKENDS, DTYPES, ModelOptions

from .flags import ApiKeyEnv, AsServed, BaseUrl, BatchSize, ExtraBody, Temperature, extra_fields, flag_group, prompt_in


def _model_options(
    *,
    system_prompt: Annotated[Path | None, Option(metavar="FILE", help="Your own, for models and endpoints.")] = None,
    temperature: Temperature = None,
    top_p: Annotated[float, Option(min=0.001, max=1)] = 1.0,
    max_turn_tokens: Annotated[int | None, Option(min=1, help="Default for local models: fits the document.")] = None,
    sampling_seed: Annotated[int, Option(help="For local models.")] = 0,
    thinking: Annotated[bool | None, Option(help="Default: as the adapter was trained, or else off.")] = None,
    backend: Annotated[str, Option(help=f"For local models: auto, {', '.join(BACKENDS)}.")] = "auto",
    dtype: Annotated[str, Option(help=f"One of {', '.join(DTYPES)}.")] = "auto",
    batch_size: BatchSize = None,
    gpu_memory_utilization: Annotated[
        float | None, Option(help="vLLM's share of each GPU. Default: what is free.")
    ] = None,
    tensor_parallel_size: Annotated[int, Option(min=1, help="GPUs that vLLM spreads a model over.")] = 1,
    base_url: BaseUrl = None,
    api_key_env: ApiKeyEnv = None,
    extra_body: ExtraBody = None,
    as_served: AsServed = False,
    concurrency: Annotated[int, Option(min=1, max=1024, help="Episodes of an endpoint or a program at once.")] = 8,
    timeout: Annotated[float, Option(min=0.01, help="Seconds for one request, or an agent's episode.")] = 120.0,
    retries: Annotated[int, Option(min=0, help="For rate limits, 5xx answers and time-outs.")] = 5,
) -> ModelOptions:
    return ModelOptions(
        system_prompt=prompt_in(system_prompt) if system_prompt else None,
        temperature=temperature,
        top_p=top_p,
        max_turn_tokens=max_turn_tokens,
        sampling_seed=sampling_seed,
        thinking=thinking,
        backend=backend,
        dtype=dtype,
        batch_size=batch_size,
        gpu_memory_utilization=gpu_memory_utilization,
        tensor_parallel_size=tensor_parallel_size,
        base_url=base_url,
        api_key_env=api_key_env,
        extra_body=extra_fields(extra_body),
        as_served=as_served,
        concurrency=concurrency,
        timeout=timeout,
        retries=retries,
    )


model_flags = flag_group("models", list(inspect.signature(_model_options).parameters.values()), _model_options)
