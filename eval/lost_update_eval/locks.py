"""Keeping two processes from writing to one folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lost_update_env.errors import BadInput, writing_to


@contextmanager
def sole_writer(folder: Path, name: str, wait: bool = False) -> Iterator[None]:
    """A second is refused at once, or with `wait` takes its turn."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / f".{name}.lock").acquire(timeout=-1 if wait else 0)
        except Timeout as error:
            raise BadInput(f"another process is writing to {folder}") from error
    with lock:
        yield
