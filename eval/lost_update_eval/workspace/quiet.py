"""Telling an agent that thinks from one whose tool is between its own read and write."""

import time
from contextlib import suppress
from pathlib import Path

import psutil

QUIET_SECONDS = 0.1
LONGEST_TICK = 0.025
"""Of a longer gap between two looks, nothing is known."""
BUSY_SHARE = 0.4
"""What a second on a core counts for, so that an agent which never sleeps meets the rival too."""


class QuietClock:
    """The time for which a program has left the file alone. Waiting for a core does not count."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._pids: list[int] = []
        self._family: list[psutil.Process] = []
        self._used: float | None = None
        self.restart()

    def restart(self) -> None:
        self._quiet, self._last, self._used = 0.0, time.monotonic(), None

    def has_run_out(self) -> bool:
        now, busy, used = time.monotonic(), False, 0.0
        for process in self._processes():
            with suppress(psutil.Error, OSError):
                used += sum(process.cpu_times()[:4])
                busy = busy or any(map(_is_runnable, Path(f"/proc/{process.pid}/task").glob("*/stat")))
        if not busy:
            self._quiet += min(now - self._last, LONGEST_TICK)
        elif self._used is not None:
            self._quiet += BUSY_SHARE * min(max(0, used - self._used), now - self._last + LONGEST_TICK)
        self._last, self._used = now, used
        return self._quiet >= QUIET_SECONDS

    def _processes(self) -> list[psutil.Process]:
        if (pids := psutil.pids()) != self._pids:
            with suppress(psutil.Error):
                program = psutil.Process(self._pid)
                self._pids, self._family = pids, [program, *program.children(recursive=True)]
        return self._family


def _is_runnable(thread: Path) -> bool:
    return thread.read_bytes().rpartition(b")")[2][1:2] in (b"R", b"D")
