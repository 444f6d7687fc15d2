"""The game's options as flags."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import typer

from lost_update_env import Options
from lost_update_env.options import OPTIONS, Option
from lost_update_env.tools.tool_set import resolved

from .flags import Command, flag_group


def game_flags(defaults: Options) -> Callable[[Command], Command]:
    """A flag for each option, in place of the parameter `game`."""
    flags = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=getattr(defaults, name), annotation=_flag(option)
        )
        for name, option in OPTIONS.items()
        if not option.derived
    ]
    return flag_group("game", flags, _game)


def _game(**given: Any) -> Options:
    """A file that cannot be used is refused first. The split of the documents is settled later."""
    return replace(resolved(Options(**given)), documents_digest=None)


def _flag(option: Option) -> Any:
    names = [f"--{option.name.replace('_', '-')}"] if option.kind is bool and not option.default else []  # no --no-NAME
    choices = f" One of {', '.join(option.choices)}." if option.choices else ""
    return Annotated[
        option.kind, typer.Option(*names, help=option.help + choices, metavar="DIR" if option.folder else None)
    ]
