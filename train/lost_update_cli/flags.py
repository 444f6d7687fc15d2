"""The flags that several commands share."""

import inspect
import json
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from typer import Option

from lost_update_env import Options
from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.options import OPTIONS
from lost_update_env.tools.tool_set import resolved
from lost_update_runtime.options import BACKENDS, DTYPES, MAX_PROMPT_CHARACTERS, ModelOptions

Command = Callable[..., None]

POLICY_HELP = (
    "A script, a Hub model, an adapter, a checkpoint, a run's folder, openai:MODEL, cmd:COMMAND, "
    "agent:module:function or module:function."
)
Size = Annotated[str, Option(help=f"One of {', '.join(OPTIONS['size'].choices)}.")]
Against = Annotated[str | None, Option(help="The policy to compare the others with. Default: the first model.")]

_MODEL_HELP = {
    "system_prompt": "Your own, for models and endpoints.",
    "temperature": "0 is greedy. Default: 0, or 0.6 for a local model that thinks.",
    "top_p": "For sampling.",
    "max_turn_tokens": "Default for local models: fits the document.",
    "sampling_seed": "For local models.",
    "thinking": "Default: as the adapter was trained, or else off.",
    "backend": f"For local models: auto, {', '.join(BACKENDS)}.",
    "dtype": f"One of {', '.join(DTYPES)}.",
    "batch_size": "Episodes that a local model plays at once.",
    "gpu_memory_utilization": "vLLM's share of each GPU. Default: what is free.",
    "tensor_parallel_size": "GPUs that vLLM spreads a model over.",
    "base_url": "The endpoint of openai:MODEL.",
    "api_key_env": "The variable that holds the endpoint's key. Default: OPENAI_API_KEY, for OpenAI alone.",
    "extra_body": "Fields for each request to an endpoint. null leaves one out.",
    "as_served": "Score an endpoint that drops the text beside a call.",
    "concurrency": "Episodes of an endpoint or a program at once.",
    "timeout": "Seconds for one request, or an agent's episode.",
    "retries": "For rate limits, 5xx answers and time-outs.",
}
_METAVARS = {"system_prompt": "FILE", "extra_body": "JSON"} | {n: "DIR" for n, each in OPTIONS.items() if each.folder}


def game_flags(defaults: Options) -> Callable[[Command], Command]:
    """A flag for each option of the game, in place of the parameter `game`."""
    flags = []
    for name, option in OPTIONS.items():
        if not option.derived:
            choices = f" One of {', '.join(option.choices)}." if option.choices else ""
            flags.append(_flag(name, option.kind, getattr(defaults, name), option.help + choices))
    return _flag_group("game", flags, _game)


def model_flags(*names: str) -> Callable[[Command], Command]:
    """These fields of `ModelOptions`, or else all, in place of the parameter `models`."""
    kinds = get_type_hints(ModelOptions) | {"system_prompt": Path | None, "extra_body": str | None}
    flags = [
        _flag(name, kinds[name], getattr(ModelOptions, name, None), _MODEL_HELP[name]) for name in names or _MODEL_HELP
    ]
    return _flag_group("models", flags, _models)


def _flag(name: str, kind: Any, default: Any, help_text: str) -> inspect.Parameter:
    names = [f"--{name.replace('_', '-')}"] if kind is bool and not default else []  # no --no-NAME
    annotation = Annotated[kind, Option(*names, help=help_text, metavar=_METAVARS.get(name))]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _flag_group(name: str, flags: list[inspect.Parameter], combine: Callable[..., Any]) -> Callable[[Command], Command]:
    """Gives a command `flags` in place of its keyword parameter `name`, which then receives `combine` of them."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            with as_bad_input():
                combined = combine(**{flag.name: given.pop(flag.name) for flag in flags})
            command(**given, **{name: combined})

        own = inspect.signature(command).parameters.values()
        parameters = [new for each in own for new in (flags if each.name == name else [each])]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate


def _game(**given: Any) -> Options:
    """A file that cannot be used is refused first. The split of the documents is settled later."""
    return replace(resolved(Options(**given)), documents_digest=None)


def _models(extra_body: str | None, system_prompt: Path | None = None, **plain: Any) -> ModelOptions:
    prompt = _prompt_in(system_prompt) if system_prompt else None
    return ModelOptions(extra_body=_extra_fields(extra_body), system_prompt=prompt, **plain)


def _extra_fields(extra_body: str | None) -> dict[str, Any]:
    try:
        fields = json.loads("{}" if extra_body is None else extra_body)
        json.dumps(fields, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"--extra-body is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise BadInput('--extra-body must be a JSON object, such as {"reasoning_effort": "low"}')
    return fields


def _prompt_in(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_PROMPT_CHARACTERS + 1)
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot read the system prompt {file}: {error}") from None
    return text if len(text) > MAX_PROMPT_CHARACTERS else text.strip()
