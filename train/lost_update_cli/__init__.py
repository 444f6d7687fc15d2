"""The `lost-update` command. torch and matplotlib are imported where they are needed, so the rest starts at once."""

from typing import Any

import typer

from lost_update_env.errors import failure_status, reported
from lost_update_env.terminal import quiet_libraries
from lost_update_eval.plugins import load_scenarios

from .audit import audit
from .dialects import dialect
from .flags import Command
from .playing import arena, play, serve
from .scoring import drift, evaluate, report, transfer
from .training import export, publish, sweep, train

app = typer.Typer(
    help="Train language models not to erase each other's writes, and measure whether they do.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
@reported()
def _start() -> None:
    quiet_libraries()
    load_scenarios()


def _add(command: Command, name: str | None = None, **settings: Any) -> None:
    """Its errors become one line and an exit status."""
    app.command(name, **settings)(failure_status()(reported()(command)))


_TAKES_RECIPE_KEYS = {"allow_extra_args": True, "ignore_unknown_options": True}
app.command(context_settings=_TAKES_RECIPE_KEYS, add_help_option=False)(train)
_add(export, context_settings=_TAKES_RECIPE_KEYS)
_add(evaluate, "eval")
for command in (transfer, report, drift, sweep, play, audit, dialect, serve, arena, publish):
    _add(command)
