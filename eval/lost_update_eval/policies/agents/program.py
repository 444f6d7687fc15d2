"""`cmd:COMMAND`: a user's program, run once for each episode."""

import os
import secrets
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from threading import Event

import psutil

from lost_update_env.errors import BadInput
from lost_update_env.terminal import say
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.rollout import Rollout

from ...commands import command_words, exiting_on_signals, filled_in
from ...own_code import code_digest, command_files, python_module
from ...policy import Failures, Policy, in_threads
from .episode import AgentEpisode
from .mcp_server import EpisodeServer

MARK = "LOST_UPDATE_EPISODE"
"""A variable that the program's children inherit. It finds those that have left its process group."""
SHOWN_BYTES = 2000


def program_policy(name: str, options: ModelOptions) -> Policy:
    """Its name is only that of the program's file, since an argument may be a key."""
    words = command_words(name.removeprefix("cmd:"), "a cmd: policy")
    for needed in ("{instruction}", "{mcp_url}"):
        if not any(needed in word for word in words[1:]):
            raise BadInput(f"the command of a cmd: policy needs {needed} among its arguments")
    digest = code_digest(command_files(words), repr(words))
    named = Path(python_module(words) or next(filter(os.path.isfile, words[1:]), words[0]))
    program = Program(words, options)
    return Policy(f"cmd:{named.name}", program.play, digest, pinned=False, abort=program.aborted.set)


class Program:
    def __init__(self, words: list[str], options: ModelOptions) -> None:
        self.aborted = Event()
        self._words, self._options = words, options
        self._has_shown_output = False
        self._failures = Failures()

    def play(self, rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        with exiting_on_signals(), closing(EpisodeServer()) as server:
            yield from in_threads(partial(self._episode, server), rollouts, self._options.concurrency, self.aborted.set)

    def _episode(self, server: EpisodeServer, rollout: Rollout) -> Rollout:
        episode = AgentEpisode(rollout)
        if not self._failures.has_scored and (verdict := self._failures.verdict):
            return episode.leave(verdict)
        with server.offering(episode) as url, tempfile.TemporaryFile() as output:
            words = filled_in(self._words, instruction=rollout.messages[1]["content"], mcp_url=url)
            fault = self._run(words, output.fileno())
            if not fault and not episode.connected:
                fault = "the program ended without connecting to {mcp_url}"
            if fault and not self.aborted.is_set():
                self._failures.causes.append(fault)
                if not self._has_shown_output:  # shown once and never stored, since it may hold a key
                    self._has_shown_output = True
                    output.seek(max(0, output.seek(0, os.SEEK_END) - SHOWN_BYTES))
                    say(f"In an episode, {fault}. The end of its output:\n{output.read().decode(errors='replace')}")
        if episode.leave(fault).error is None:
            self._failures.scored()
        return rollout

    def _run(self, words: list[str], output: int) -> str | None:
        """What went wrong, if anything. However the program ends, its children end with it."""
        mark = secrets.token_hex(8)
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                env=os.environ | {MARK: mark},
            )
        except (OSError, ValueError) as error:
            return f"the program did not start: {type(error).__name__}"
        deadline = time.monotonic() + self._options.timeout
        try:
            while process.poll() is None and time.monotonic() < deadline and not self.aborted.is_set():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
            if (status := process.poll()) is None:
                return f"the program timed out after {self._options.timeout:g} s"
            return f"the program crashed with status {status}" if status else None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            for other in psutil.process_iter():
                with suppress(psutil.Error):
                    if other.environ().get(MARK) == mark:
                        other.kill()
            process.wait()
