"""`python -m lost_update_cli` is the `lost-update` command of that interpreter."""

from lost_update_cli import app

app(prog_name="lost-update")
