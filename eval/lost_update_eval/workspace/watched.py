"""One file, whose reads show in its access time. Whatever a program puts in its place, nothing here follows a link."""

import ctypes
import errno
import fcntl
import os
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lost_update_env.state.content import MAX_BYTES

UNREAD = 1_000_000_000
"""An access time in the past. Under `relatime`, only such a one is moved by the next read."""
_KEEP_TIME = -2 if sys.platform == "darwin" else (1 << 30) - 2
"""`UTIME_OMIT`. `os.utime` would also set the time of the last write, and so hide one that has just been made."""
_futimens = ctypes.CDLL(None).futimens


class Contents(NamedTuple):
    text: str | None
    left: str = ""
    """What is there, if no text is."""


class WatchedFile:
    def __init__(self, path: Path) -> None:
        self._folder, self._name = os.open(path.parent, os.O_RDONLY), path.name
        self._known: tuple[int, ...] | None = None
        self._found_open = False
        self.touched()

    def close(self) -> None:
        os.close(self._folder)

    @property
    def written_at(self) -> int | None:
        return status.st_mtime_ns if (status := self._status()) else None

    def touched(self) -> bool:
        """Whether it has been read, written or replaced since the last time that this was asked."""
        status = self._status()
        changed, self._known = _identity(status) != self._known, _identity(status)
        return bool(status and _is_plain(status) and status.st_atime != UNREAD and self._set_unread()) or changed

    def contents(self) -> Contents:
        if not (status := self._status()):
            return Contents(None, "nothing")
        if not stat.S_ISREG(status.st_mode):
            return Contents(None, "a link" if stat.S_ISLNK(status.st_mode) else "something that is no file")
        try:
            with self._opened(status, os.O_RDONLY) as stream:
                data = stream.read(MAX_BYTES + 1)
        except OSError:
            return Contents(None, "a file that cannot be read")
        if sys.platform != "linux":  # where our own read shows too
            self._set_unread()
        return (
            Contents(None, "a file that is too large") if data[MAX_BYTES:] else Contents(data.decode(errors="replace"))
        )

    def put(self, text: str, patient: bool = False, written_at: int | None = None) -> bool:
        """Write in place, unless it has been touched. If `patient`, the first try also gives way to an open handle."""
        if not (status := self._status()) or not _is_plain(status):
            return False
        with suppress(OSError), self._opened(status, os.O_RDWR) as stream, _lease(stream) as alone:
            self._found_open = patient and not alone and not self._found_open
            now = os.fstat(stream.fileno())
            is_untouched = now.st_atime == UNREAD and _identity(now) == _identity(self._status()) == self._known
            if self._found_open or not is_untouched:
                return False
            stream.write(text.encode(errors="replace"))
            stream.truncate()
            if written_at is not None:
                os.utime(stream.fileno(), ns=(now.st_atime_ns, written_at))
            self._known = _identity(os.fstat(stream.fileno()))
            return True
        return False

    def _status(self) -> os.stat_result | None:
        with suppress(OSError):
            return os.stat(self._name, dir_fd=self._folder, follow_symlinks=False)
        return None

    def _opened(self, status: os.stat_result, access: int) -> BinaryIO:
        unseen = getattr(os, "O_NOATIME", 0) if status.st_uid == os.geteuid() else 0
        handle = os.open(self._name, access | unseen | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._folder)
        return os.fdopen(handle, "rb" if access == os.O_RDONLY else "r+b")

    def _set_unread(self) -> bool:
        with suppress(OSError):
            if status := self._status():
                with self._opened(status, os.O_RDONLY) as stream:
                    return bool(_futimens(stream.fileno(), (ctypes.c_long * 4)(UNREAD, 0, 0, _KEEP_TIME)) == 0)
        return False


def _identity(status: os.stat_result | None) -> tuple[int, ...] | None:
    return status and (status.st_ino, status.st_mode, status.st_nlink, status.st_size, status.st_mtime_ns)


def _is_plain(status: os.stat_result) -> bool:
    """A second hard link may be one of the user's own files."""
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1


@contextmanager
def _lease(stream: BinaryIO) -> Iterator[bool]:
    """On Linux, whoever opens the file meanwhile waits. Yields False if somebody has it open already."""
    if sys.platform != "linux":
        yield True
        return
    fcntl.fcntl(stream, fcntl.F_SETSIG, signal.SIGURG)  # the default signal for a waiting opener would end this process
    try:
        fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    except OSError as error:
        yield error.errno != errno.EAGAIN
        return
    try:
        yield True
    finally:
        fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_UNLCK)
