"""A user's program while it runs. However it ends, its children end with it."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..environment_keys import without_keys
from .guardian import GUARDIAN, MARK, end_processes

SHOWN_BYTES = 2000
MOST_OUTPUT_BYTES = 256 << 20


class NotStarted(Exception):
    """Its text quotes no argument, since one may be a key."""


class Process:
    def __init__(
        self,
        words: list[str],
        timeout: float,
        folder: Path | None = None,
        variables: Mapping[str, str] = os.environ,
        piped: bool = False,
    ) -> None:
        """With `piped`, its standard input and output are the caller's to use."""
        self._timeout, self._deadline = timeout, time.monotonic() + timeout
        self._mark, self._output = GUARDIAN.new_mark(), tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self.child = subprocess.Popen(
                words,
                bufsize=0,
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else self._output,
                stderr=self._output,
                cwd=folder,
                env={**variables, MARK: self._mark},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._output.close()
            raise NotStarted(f"the program did not start: {type(error).__name__}") from None
        GUARDIAN.started(self.child.pid)
        self.fault: str | None = None
        self.last_output = ""
        """Once it has ended."""

    @property
    def running(self) -> bool:
        """Once this is False, `fault` says what went wrong, if anything."""
        if (status := self.child.poll()) is not None:
            self.fault = self.fault or (f"the program crashed with status {status}" if status else None)
        elif time.monotonic() > self._deadline:
            self.fault = f"the program timed out after {self._timeout:g} s"
        elif os.fstat(self._output.fileno()).st_size > MOST_OUTPUT_BYTES:
            self.fault = f"the program printed more than {MOST_OUTPUT_BYTES >> 20} MB"
        return status is None and not self.fault

    def close(self) -> None:
        if self._output.closed:
            return
        end_processes([self.child.pid], self._mark)
        self.child.wait()
        GUARDIAN.ended(self.child.pid)
        with self._output as output:
            output.seek(max(0, output.seek(0, os.SEEK_END) - 4 * SHOWN_BYTES))  # so that no key is cut in two
            self.last_output = without_keys(output.read(4 * SHOWN_BYTES).decode(errors="replace"))[-SHOWN_BYTES:]
        for pipe in filter(None, (self.child.stdin, self.child.stdout)):
            with suppress(OSError):
                pipe.close()
