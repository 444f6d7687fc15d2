"""The flags that several commands share."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lost_update_env.errors import BadInput, as_bad_input, reported
from lost_update_env.options import OPTIONS
from lost_update_runtime.options import MAX_PROMPT_CHARACTERS

Command = Callable[..., None]

POLICY_HELP = (
    "A script, a Hub model, an adapter, a checkpoint, a run's folder, openai:MODEL, cmd:COMMAND, "
    "agent:module:function or module:function."
)
Size = Annotated[str, Option(help=f"One of {', '.join(OPTIONS['size'].choices)}.")]
Against = Annotated[str | None, Option(help="The policy to compare the others with. Default: the first model.")]


def flag_group(name: str, flags: list[inspect.Parameter], combine: Callable[..., Any]) -> Callable[[Command], Command]:
    """Gives a command `flags` in place of its keyword parameter `name`, which then receives `combine` of them."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            with reported(), as_bad_input():
                combined = combine(**{flag.name: given.pop(flag.name) for flag in flags})
            command(**given, **{name: combined})

        own = inspect.signature(command).parameters.values()
        parameters = [new for each in own for new in (flags if each.name == name else [each])]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate


def extra_fields(extra_body: str | None) -> dict[str, Any]:
    try:
        fields = json.loads("{}" if extra_body is None else extra_body)
        json.dumps(fields, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"--extra-body is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise BadInput('--extra-body must be a JSON object, such as {"reasoning_effort": "low"}')
    return fields


def prompt_in(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_PROMPT_CHARACTERS + 1)
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot read the system prompt {file}: {error}") from None
    return text if len(text) > MAX_PROMPT_CHARACTERS else text.strip()
