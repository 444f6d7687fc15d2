"""Ending programs and removing scratch folders, even after `kill -9`.

This file also runs as a process of its own, which cleans up once its standard input closes. So it imports nothing of
the package.
"""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

MARK = "LOST_UPDATE_EPISODE"
"""A variable that a program's children inherit. It finds those that have left its process group."""
SWEEPS = 10
"""A process may fork while it is being ended."""


class Guardian:
    def __init__(self) -> None:
        self._name = f"work-{secrets.token_hex(4)}-"
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def new_folder(self) -> Path:
        self._tell(f"folder {(parent := Path(tempfile.gettempdir()).resolve())}")
        return Path(tempfile.mkdtemp(prefix=self._name, dir=parent))

    def new_mark(self) -> str:
        self._tell("")
        return self._name + secrets.token_hex(8)

    def started(self, group: int) -> None:
        self._tell(f"started {group}")

    def ended(self, group: int) -> None:
        self._tell(f"ended {group}")

    def _tell(self, line: str) -> None:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", __file__, self._name],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            assert self._process.stdin
            self._process.stdin.write(os.fsencode(f"{line}\n"))


GUARDIAN = Guardian()


def end_processes(groups: Iterable[int], mark: str) -> None:
    """Those in these groups, and those whose mark starts with `mark`."""
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    for _ in range(SWEEPS):
        if not sum(_kill_if_marked(pid, mark) for pid in psutil.pids()):
            return


def _kill_if_marked(pid: int, mark: str) -> bool:
    with suppress(psutil.Error, OSError):
        if (process := psutil.Process(pid)).environ().get(MARK, "").startswith(mark):
            process.kill()
            return True
    return False


def remove(folder: Path) -> None:
    """`rm` follows no link and copes with any depth, which `shutil.rmtree` does not."""
    if subprocess.run(["rm", "-rf", folder], capture_output=True).returncode and not folder.is_symlink():
        subprocess.run(["chmod", "-R", "u+rwx", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True)


def _guard(name: str) -> None:
    told: dict[str, set[str]] = {"folder": set(), "started": set()}
    for line in sys.stdin.buffer:
        kind, _, value = os.fsdecode(line).removesuffix("\n").partition(" ")
        if kind == "ended":
            told["started"].discard(value)
        elif kind:
            told[kind].add(value)
    end_processes(map(int, told["started"]), name)
    for parent in told["folder"]:
        for folder in Path(parent).glob(f"{name}*"):
            remove(folder)


if __name__ == "__main__":
    _guard(sys.argv[1])
