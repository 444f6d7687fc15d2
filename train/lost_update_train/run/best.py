"""Keeping `best/` in step with the log, also where a resumed run takes some steps again."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lost_update_eval.results.runs import FORMAT, VALIDATION, Run
from lost_update_runtime.chat import Chat

from ..lora import recover_adapter, save_adapter


def save_if_best(run: Run, model: Any, chat: Chat, validation: dict[str, Any]) -> None:
    held = _validation_of(run.best)
    if held and validation["reward"] < held["reward"]:
        return
    if held and held["step"] <= max(run.checkpoints(), default=0):
        # The log keeps that step whatever happens, and loses this one if the run is killed before its next checkpoint.
        drop_previous_best(run)
        run.best.rename(_previous(run))
    save_adapter(model, chat, run.best, {VALIDATION: json.dumps({"format": FORMAT, **validation})})


def rewind_best(run: Run, step: int) -> None:
    """Make `best/` what it was at `step`, from which the run goes on."""
    recover_adapter(run.best)
    if (held := _validation_of(run.best)) and held["step"] > step:
        with TemporaryDirectory(prefix=".abandoned-", dir=run.folder) as trash:  # a kill leaves no half of it
            run.best.rename(Path(trash) / run.best.name)
    if not run.best.exists() and (held := _validation_of(_previous(run))) and held["step"] <= step:
        _previous(run).rename(run.best)


def drop_previous_best(run: Run) -> None:
    shutil.rmtree(_previous(run), ignore_errors=True)


def _previous(run: Run) -> Path:
    return run.folder / ".previous-best"


def _validation_of(adapter: Path) -> dict[str, Any] | None:
    file = adapter / VALIDATION
    return json.loads(file.read_bytes()) if file.is_file() else None
