"""Running a sweep's cells, each in processes of its own, and reporting on them together."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from lost_update_env.errors import BadInput
from lost_update_env.options import RULES_VERSION
from lost_update_env.terminal import say
from lost_update_eval.locks import sole_writer
from lost_update_eval.report.files import write_report
from lost_update_eval.results.records import read_records
from lost_update_eval.results.summary import Section

from ..settings.plan import check_machine
from .gpus import gpu_is_free, only
from .markers import STARTED, Cell, finished, set_aside_other_scores, write_marker

LOG = "log.txt"
COMMAND = (sys.executable, "-m", "lost_update_cli")
WATCHER = ("/bin/sh", "-c", "read -r line; kill -s KILL 0")
"""Kills a command's process group when the sweep dies, even by SIGKILL, since its stdin then closes."""
CPU = "the CPU"
GPU_POLL_SECONDS = 5.0
Job = Generator[bool, None, None]
"""A cell at work. It yields True for as long as one of its commands runs, and closing it stops that command."""


def run_sweep(cells: Sequence[Cell], out: Path) -> tuple[list[Section], list[Cell]]:
    """The report's sections, and the cells that failed."""
    waiting = [cell for cell in cells if not finished(cell)]
    if waiting:  # they are compared with the others, so all must be scored under today's rules
        waiting = [cell for cell in cells if cell in waiting or not _under_todays_rules(cell)]
    for cell in waiting:
        if cell.config:
            check_machine(cell.config)
    with sole_writer(out, "sweep"):
        say(f"{len(waiting)} of {len(cells)} cells to run, in {out}.")
        for cell in waiting:
            set_aside_other_scores(cell)
        _run_all(waiting)
        done = [cell.folder for cell in cells if finished(cell) and (not waiting or _under_todays_rules(cell))]
        return write_report(done, out) if done else [], [cell for cell in cells if cell.folder not in done]


def _under_todays_rules(cell: Cell) -> bool:
    return any(record.rules_version == RULES_VERSION for record in read_records(cell.folder))


def _run_cell(cell: Cell, device: str) -> Job:
    for words in cell.commands:
        cell.folder.mkdir(exist_ok=True)
        write_marker(cell, STARTED)
        if status := (yield from _run_command(words, cell, device)):
            say(f"Failed: {cell.folder.name}, with status {status}. See {cell.folder / LOG}.")
            return
    write_marker(cell)
    (cell.folder / STARTED).unlink(missing_ok=True)
    say(f"Finished: {cell.folder.name}.")


def _run_command(words: list[str], cell: Cell, device: str) -> Generator[bool, None, int]:
    """Returns its status. However it ends, its children end too: vLLM's engine would otherwise keep the GPU."""
    env = os.environ | {"WANDB_NAME": cell.public_name} | only("-1" if device == CPU else device)
    with (cell.folder / LOG).open("ab") as log:
        start = partial(subprocess.Popen, stdout=log, stderr=log)
        watcher = start(WATCHER, stdin=subprocess.PIPE, process_group=0)
        process = start([*COMMAND, *words], stdin=subprocess.DEVNULL, process_group=watcher.pid, env=env)
    try:
        while process.poll() is None:
            yield True
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(watcher.pid, signal.SIGKILL)
        watcher.communicate()
        process.wait()
    return process.returncode


def _on_cpu(cell: Cell) -> bool:
    return bool(cell.config and cell.config.grpo.get("use_cpu"))


def _look_again(gpus: dict[str, bool]) -> dict[str, bool]:
    """One failure of nvidia-smi must not end hours of training."""
    with suppress(BadInput):
        return gpu_is_free() if gpus else {}
    return {}


def _run_all(cells: Sequence[Cell]) -> None:
    waiting, gpus = list(cells), gpu_is_free() if cells else {}
    jobs: dict[str, Job] = {}
    next_look, told = 0.0, False
    fatal = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN]
    handlers = {each: signal.signal(each, signal.default_int_handler) for each in fatal}
    try:
        while waiting or jobs:
            if waiting and (time.monotonic() >= next_look):
                next_look = time.monotonic() + GPU_POLL_SECONDS
                for device, free in (_look_again(gpus) | {CPU: True}).items():
                    fitting = [cell for cell in waiting if (device == CPU) == (not gpus or _on_cpu(cell))]
                    if fitting and free and device not in jobs:
                        waiting.remove(cell := fitting[0])
                        jobs[device] = _run_cell(cell, device)
                        say(f"Starting {cell.folder.name} on {device if device == CPU else f'GPU {device}'}.")
                if not jobs and not told:
                    say("Waiting for a GPU to come free.")
                told = not jobs
            for device in [device for device, job in jobs.items() if not next(job, False)]:
                del jobs[device]
                next_look = 0
            time.sleep(0.05)
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for job in jobs.values():
            job.close()
