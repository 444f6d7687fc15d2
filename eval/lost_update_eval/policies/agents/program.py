"""`cmd:COMMAND`: a user's program, run once for each episode, on our MCP server or in a folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from lost_update_env.errors import BadInput
from lost_update_env.terminal import say
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.rollout import Rollout

from ...commands import command_words, exiting_on_signals, filled_in
from ...own_code import code_digest, command_files, python_module
from ...policy import Command, Failures, Policy, in_threads
from ...workspace.process import NotStarted, Process
from .episode import AgentEpisode
from .in_folder import play_in_folder

if TYPE_CHECKING:
    from .mcp_server import EpisodeServer

SECONDS_BETWEEN_LOOKS = 0.02
Play = Callable[[Rollout], tuple[str | None, str]]
"""Gives what went wrong, if anything, and the end of the program's output."""


def program_policy(name: str, options: ModelOptions) -> Policy:
    """Its name is only that of the program's file, since an argument may be a key."""
    words = command_words(name.removeprefix("cmd:"), "a cmd: policy")
    has = {each for each in ("instruction", "mcp_url", "folder", "file") if f"{{{each}}}" in " ".join(words[1:])}
    if "instruction" not in has:
        raise BadInput("the command of a cmd: policy needs {instruction} among its arguments")
    if "mcp_url" in has and has & {"folder", "file"}:
        raise BadInput("a command with {mcp_url} plays with the game's tools, and has no {folder} or {file}")
    digest = code_digest(command_files(words), repr(words))
    named = Path(python_module(words) or next(filter(os.path.isfile, words[1:]), words[0]))
    program = Program(command := Command(words, options.timeout), options.concurrency, "mcp_url" in has)
    in_folder = None if "mcp_url" in has else command
    return Policy(
        f"cmd:{named.name}", program.play, digest, pinned=False, abort=program.aborted.set, in_folder=in_folder
    )


class Program:
    def __init__(self, command: Command, concurrency: int, served: bool) -> None:
        self.aborted = Event()
        self._command, self._concurrency, self._served = command, concurrency, served
        self._has_shown_output = False
        self._failures = Failures()

    def play(self, rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        with exiting_on_signals(), ExitStack() as stack:
            play: Play = partial(play_in_folder, self._command, self.aborted)
            if self._served:
                from .mcp_server import EpisodeServer

                play = partial(self._on_server, stack.enter_context(closing(EpisodeServer())))
            yield from in_threads(partial(self._episode, play), rollouts, self._concurrency, self.aborted.set)

    def _episode(self, play: Play, rollout: Rollout) -> Rollout:
        if not self._failures.has_scored and (verdict := self._failures.verdict):
            return AgentEpisode(rollout).leave(verdict)
        try:
            fault, output = play(rollout)
        except NotStarted as error:
            fault, output = str(error), ""
            rollout.error = fault
        if fault and not self.aborted.is_set():
            self._failures.causes.append(fault)
            if not self._has_shown_output:  # shown once and never stored, since it may hold a key
                self._has_shown_output = True
                say(f"In an episode, {fault}. The end of its output:\n{output}")
        if rollout.error is None:
            self._failures.scored()
        return rollout

    def _on_server(self, server: "EpisodeServer", rollout: Rollout) -> tuple[str | None, str]:
        with server.offering(episode := AgentEpisode(rollout)) as url:
            words = filled_in(self._command.words, instruction=rollout.messages[1]["content"], mcp_url=url)
            with closing(Process(words, self._command.timeout)) as process:
                while process.running and not self.aborted.wait(SECONDS_BETWEEN_LOOKS):
                    pass
        fault = process.fault or (None if episode.connected else "the program ended without connecting to {mcp_url}")
        episode.leave(fault)
        return fault, process.last_output
