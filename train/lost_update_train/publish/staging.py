"""Filling `--out`, so that neither a kill nor a second `publish` leaves a mix that passes for an adapter."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lost_update_env.errors import BadInput, writing_to
from lost_update_eval.locks import sole_writer
from lost_update_runtime.weights import ADAPTER_CONFIG

_LOCK, _PARTIAL = ".publish.lock", ".publish.partial"


def check_empty(out: Path) -> None:
    """What a killed `publish` left does not count."""
    if out.exists() and (out.is_file() or {each.name for each in out.iterdir()} - {_LOCK, _PARTIAL}):
        raise BadInput(f"{out} is not an empty folder")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A folder to write in, whose files move to `out` once all are whole."""
    partial = out / _PARTIAL
    with sole_writer(out, "publish"):
        check_empty(out)
        shutil.rmtree(partial, ignore_errors=True)
        try:
            with writing_to(out):
                partial.mkdir()
            yield partial
            with writing_to(out):
                for each in sorted(partial.iterdir(), key=lambda each: each.name == ADAPTER_CONFIG):  # that one last
                    each.rename(out / each.name)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    (out / _LOCK).unlink(missing_ok=True)  # whoever locks next finds the folder full
