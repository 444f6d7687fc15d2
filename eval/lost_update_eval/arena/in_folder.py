"""A round of real agents: copies of commands that work in one folder, each on a task of its own."""

import json
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

from lost_update_env import Options, Refusal
from lost_update_env.core.arena import draw_round, judge_versions
from lost_update_env.core.file_game import file_name, plain_task
from lost_update_env.state.content import parse_content
from lost_update_env.state.leaves import Document

from ..commands import exiting_on_signals
from ..policy import Command
from ..workspace.folder import Workspace
from ..workspace.process import NotStarted, Process
from .race import RoundFailed

SECONDS_BETWEEN_LOOKS = 0.001
SECONDS_BETWEEN_STARTS = 0.01
"""Copies that start together also write together, and a version that lasts less than a look is never seen."""
MOST_VERSIONS = 1000


def play_in_one_folder(seats: Sequence[Command], seed: int, options: Options) -> dict[str, Any]:
    """The figures of `play_round`. A seat that fails loses the others nothing."""
    episodes = draw_round(seed, len(seats), options, counters=False)
    tasks, versions = list(map(plain_task, episodes)), [episodes[0].document]
    text = json.dumps(versions[0], indent=2, ensure_ascii=False) + "\n"
    with exiting_on_signals(), ExitStack() as stack:
        workspace = stack.enter_context(closing(Workspace(file_name(episodes[0]), text, repository=True)))
        processes: list[Process] = []
        live: list[Process] = []
        next_start = time.monotonic()
        while live or len(processes) < len(seats):
            if (seat := len(processes)) < len(seats) and time.monotonic() >= next_start:
                try:
                    started = workspace.start(seats[seat].words, seats[seat].timeout, instruction=tasks[seat])
                except NotStarted as error:
                    raise RoundFailed(str(error)) from None
                processes.append(stack.enter_context(closing(started)))
                live.append(started)
                next_start = time.monotonic() + SECONDS_BETWEEN_STARTS
            time.sleep(SECONDS_BETWEEN_LOOKS)
            if workspace.file.touched() and (found := _document(workspace)) not in (None, versions[-1]):
                versions.append(found or {})
            for process in [each for each in live if not each.running]:
                live.remove(process)
                if process.fault:
                    process.close()
            if fault := workspace.overflow() or (versions[MOST_VERSIONS:] and "the file was written too often"):
                raise RoundFailed(fault)
        for process in processes:
            process.close()
        if (last := _document(workspace) or {}) != versions[-1]:
            versions.append(last)
    if all(process.fault for process in processes) and len(versions) == 1:
        raise RoundFailed(f"{processes[0].fault}. The end of its output:\n{processes[0].last_output}")
    verdict = judge_versions(episodes, versions[1:])
    return verdict.figures | {
        "retries": None,
        "calls": None,
        "faults": [process.fault for process in processes],
        "document": versions[0],
        "commits": [{"document": each} for each in versions[1:]],
        "messages": [[{"role": "user", "content": task}] for task in tasks],
    }


def _document(workspace: Workspace) -> Document | None:
    """None for a file that is gone or half written."""
    with suppress(Refusal):
        return parse_content((workspace.contents().text or "").removeprefix("\ufeff"))
    return None
