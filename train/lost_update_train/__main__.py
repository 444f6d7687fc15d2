"""`python -m lost_update_train` is the `lost-update` command of that interpreter."""

from .cli import app

app(prog_name="lost-update")
