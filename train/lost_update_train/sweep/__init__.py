"""Running a sweep's cells, each in processes of its own, and reporting on them together."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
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


@dataclass
class _Job:
    cell: Cell
    device: str
    started: int = 0
    process: subprocess.Popen[bytes] | None = None
    watcher: subprocess.Popen[bytes] | None = None

    def advance(self) -> bool:
        """Start the cell's next command if the last has ended well. False once the cell is over."""
        status = self.process.poll() if self.process else 0
        folder = self.cell.folder
        if status is None:
            return True
        self.stop()
        if status:
            say(f"Failed: {folder.name}, with status {status}. See {folder / LOG}.")
            return False
        if self.started == len(self.cell.commands):
            write_marker(self.cell)
            (folder / STARTED).unlink(missing_ok=True)
            say(f"Finished: {folder.name}.")
            return False
        folder.mkdir(exist_ok=True)
        write_marker(self.cell, STARTED)
        with (folder / LOG).open("ab") as log:
            self.watcher = subprocess.Popen(WATCHER, stdin=subprocess.PIPE, stdout=log, stderr=log, process_group=0)
            self.process = subprocess.Popen(
                [*COMMAND, *self.cell.commands[self.started]],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self.watcher.pid,
                env=os.environ
                | {"WANDB_NAME": self.cell.public_name}
                | only("-1" if self.device == CPU else self.device),
            )
        self.started += 1
        return True

    def stop(self) -> None:
        """With its children: vLLM's engine would otherwise keep the GPU."""
        if self.watcher:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.watcher.pid, signal.SIGKILL)
            self.watcher.communicate()
            self.watcher = None
        if self.process:
            self.process.wait()


def _on_cpu(cell: Cell) -> bool:
    return bool(cell.config and cell.config.grpo.get("use_cpu"))


def _look_again(gpus: dict[str, bool]) -> dict[str, bool]:
    """One failure of nvidia-smi must not end hours of training."""
    with suppress(BadInput):
        return gpu_is_free() if gpus else {}
    return {}


def _run_all(cells: Sequence[Cell]) -> None:
    waiting, gpus = list(cells), gpu_is_free() if cells else {}
    jobs: list[_Job] = []
    next_look, told = 0.0, False
    fatal = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN]
    handlers = {each: signal.signal(each, signal.default_int_handler) for each in fatal}
    try:
        while waiting or jobs:
            if waiting and (time.monotonic() >= next_look):
                next_look = time.monotonic() + GPU_POLL_SECONDS
                for device, free in (_look_again(gpus) | {CPU: True}).items():
                    fitting = [cell for cell in waiting if (device == CPU) == (not gpus or _on_cpu(cell))]
                    if fitting and free and all(job.device != device for job in jobs):
                        waiting.remove(fitting[0])
                        jobs.append(_Job(fitting[0], device))
                        say(f"Starting {jobs[-1].cell.folder.name} on {device if device == CPU else f'GPU {device}'}.")
                if not jobs and not told:
                    say("Waiting for a GPU to come free.")
                told = not jobs
            running = [job for job in jobs if job.advance()]
            if len(running) < len(jobs):
                next_look = 0
            jobs = running
            time.sleep(0.05)
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for job in jobs:
            job.stop()
