"""The `lost-update` command. Each subcommand imports what it needs, so that those without torch start at once."""

import typer

from lost_update_env.errors import reported
from lost_update_eval.plugins import load_scenarios

from .audit import audit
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
def _start() -> None:
    with reported():
        load_scenarios()


app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False)(train)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(export)
app.command("eval")(evaluate)
for command in (transfer, report, drift, sweep, play, audit, serve, arena, publish):
    app.command()(command)
