"""The game's options as flags."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any

import typer

from lost_update_env import Options
from lost_update_env.options import OPTIONS, Option
from lost_update_env.tools.tool_set import resolved
from lost_update_eval.errors import as_bad_input, reported

Command = Callable[..., None]


def game_flags(defaults: Options) -> Callable[[Command], Command]:
    """Gives a command a flag for each option, in place of its keyword parameter `game`, which then receives them."""
    flags = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=getattr(defaults, name), annotation=_flag(option)
        )
        for name, option in OPTIONS.items()
        if not option.derived
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            with reported(), as_bad_input():
                game = Options(**{flag.name: given.pop(flag.name) for flag in flags})
                # A file that cannot be used is refused first. The split of the documents is settled later.
                game = replace(resolved(game), documents_digest=None)
            command(**given, game=game)

        own = inspect.signature(command).parameters.values()
        parameters = [new for each in own for new in (flags if each.name == "game" else [each])]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate


def _flag(option: Option) -> Any:
    names = [f"--{option.name.replace('_', '-')}"] if option.kind is bool and not option.default else []  # no --no-NAME
    choices = f" One of {', '.join(option.choices)}." if option.choices else ""
    return Annotated[
        option.kind, typer.Option(*names, help=option.help + choices, metavar="DIR" if option.folder else None)
    ]
