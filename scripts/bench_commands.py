"""Whole commands, from the start of their process, each on a small and a large input."""

import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lost_update_eval.report.tables import Table

SCRIPTS = "oracle blind_write naive_retry noop"
_PYTHON = "from lost_update_eval import evaluate; evaluate('oracle', episodes={}, out='python-{}')"
COMMANDS = {
    "Help": ("--help", "train --help"),
    "Refusing a flag": ("export --out none --sise small", "train --learning_rat 1"),
    "`play`": ("play oracle --tier T3", "play oracle --tier T2 --size large --format yaml"),
    "`eval`, 16 and 8,000 scripted episodes": tuple(f"eval {SCRIPTS} --episodes {n} --out e{n}" for n in (1, 500)),
    "`report` on those": ("report e1", "report e500"),
    "`audit` of those": ("audit e1", "audit e500"),
    "`evaluate()`, 4 and 2,000 episodes": tuple(f"-c {shlex.quote(_PYTHON.format(n, n))}" for n in (1, 500)),
    "`eval --documents`, 4 and 200 tasks on files of 60 KB": tuple(
        f"eval oracle --documents d{n} --all-documents --tiers T1 --episodes 1 --out f{n}" for n in (4, 200)
    ),
    "`transfer oracle`, 1 and 10 seeds": tuple(f"transfer oracle --episodes {n} --out t{n}" for n in (1, 10)),
    "`export`, 10 and 2,000 episodes": tuple(f"export --episodes {n} --out x{n}" for n in (10, 2000)),
    "`arena`, 2 agents once and 16 for 50 rounds": (
        "arena oracle --agents 2 --rounds 1 --out a1",
        "arena oracle --agents 16 --out a2",
    ),
}


def write_documents(folder: Path, tasks: int) -> None:
    folder.mkdir()
    for file in range(4):
        (folder / f"f{file}.yaml").write_text("".join(f"limit_{file}_{n}: {n}\n" for n in range(3300)))
    entry = "- {{file: f{0}.yaml, instruction: Set limit_{0}_{1} to 7000., "
    entry += "change: {{old: '_{1}: {1}', new: '_{1}: 7000'}}}}\n"
    (folder / "tasks.yaml").write_text("".join(entry.format(n % 4, 1000 + n) for n in range(tasks)))


def time_commands() -> dict[str, list[float]]:
    """Seconds, for the small input and the large one."""

    def seconds(label: str, command: str) -> float:
        module = [] if command.startswith("-c") else ["-m", "lost_update_cli"]
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *module, *shlex.split(command)], cwd=folder, capture_output=True, check=False
        )
        if done.returncode != (2 if label.startswith("Refusing") else 0):
            raise RuntimeError(f"{command} ended with status {done.returncode}: {done.stderr.decode()}")
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        for tasks in (4, 200):
            write_documents(Path(folder, f"d{tasks}"), tasks)
        return {label: [seconds(label, command) for command in pair] for label, pair in COMMANDS.items()}


def commands_table(timed: dict[str, list[float]]) -> Table:
    rows = [[label, *(f"{seconds:.1f}" for seconds in pair)] for label, pair in timed.items()]
    return Table("Commands, in seconds", ["", "small", "large"], rows)
