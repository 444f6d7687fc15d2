"""A command of the user's that says whether a task is done."""

import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

SECONDS = 30
FILE = "{file}"
_PASSED_ON = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "VIRTUAL_ENV", "PYTHONPATH", "SYSTEMROOT")
_MAY_RUN = ContextVar("may_run_checks", default=True)


class _NotRun(Exception):
    pass


@contextmanager
def unless_it_runs_a_check() -> Iterator[None]:
    """Leaves the block where a check would run. Whoever only reads results has not asked to run a command."""
    token = _MAY_RUN.set(False)
    try:
        with suppress(_NotRun):
            yield
    finally:
        _MAY_RUN.reset(token)


@dataclass(frozen=True)
class Check:
    """It runs with no shell, in the folder of `tasks.yaml`, on a copy of the text. Status 0 passes."""

    words: tuple[str, ...]
    name: str
    """The file's, which the copy keeps."""
    scripts: str
    """A digest of the files that it names, so that a result is not reused once they have changed."""
    folder: Path = field(repr=False)

    @classmethod
    def parse(cls, command: str, file: Path, folder: Path) -> "Check":
        """Raises ValueError."""
        words = tuple(shlex.split(command))
        if not any(FILE in word for word in words[1:]):
            raise ValueError(f"check must hold {FILE}, which stands for the file that it checks")
        if not shutil.which(folder / words[0] if "/" in words[0] else words[0]):
            raise ValueError(f"there is no program {words[0]}")
        scripts = b"".join(each.read_bytes() for each in _files(words, folder))
        return cls(words, file.name, hashlib.sha256(scripts).hexdigest(), folder)

    @property
    def files(self) -> list[Path]:
        return _files(self.words, self.folder)

    def __call__(self, text: str) -> bool:
        if not _MAY_RUN.get():
            raise _NotRun
        return _passes(self, text)


def _files(words: tuple[str, ...], folder: Path) -> list[Path]:
    named = (Path(os.path.normpath(folder / word)) for word in words)
    return [each for each in named if os.path.isfile(each)]  # noqa: PTH113  # Path raises for a word that is too long


@lru_cache(maxsize=256)
def _passes(check: Check, text: str) -> bool:
    """One that takes too long fails, since the agent's text may be the cause. It is given no key of the user's."""
    with tempfile.TemporaryDirectory() as scratch:
        (copy := Path(scratch, check.name)).write_text(text, encoding="utf-8", errors="replace")
        process = subprocess.Popen(
            [word.replace(FILE, str(copy)) for word in check.words],
            cwd=check.folder,
            env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            return process.wait(SECONDS) == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
