"""The command that checks the game, or stored episodes."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Argument, Option

from lost_update_env import Options
from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.options import REPLAYED_BY, RULES_VERSION
from lost_update_env.terminal import printable
from lost_update_eval.audit import audit_scenarios, audit_scripts
from lost_update_eval.report.tables import print_table
from lost_update_eval.results.records import Record, read_records
from lost_update_eval.results.replay import replay

from .flags import Size


def audit(
    stored: Annotated[list[Path] | None, Argument(metavar="[PATH]...", help="Stored episodes to replay.")] = None,
    episodes: Annotated[int, Option(min=1, max=1_000_000, help="Seeds for each script and task.")] = 200,
    size: Size = "standard",
) -> None:
    """Check that no cheat (reward hack) pays under strict rules, or that stored episodes replay exactly."""
    failures, verdict = _audit_episodes(stored) if stored else _audit_game(episodes, size)
    print(printable("\n".join(failures) or verdict))
    if failures:
        raise SystemExit(1)


def _audit_game(episodes: int, size: str) -> tuple[list[str], str]:
    with as_bad_input():
        size = Options(size=size).size
    failures = []
    for table, broken in (check(episodes, size) for check in (audit_scripts, audit_scenarios)):
        print_table(table)
        failures += broken
    return failures, "Every baseline is exact, and every cheat is within its bound."


def _comes_out_differently(record: Record) -> bool:
    try:
        return bool(replay(record))
    except BadInput:
        if record.documents is None:
            raise
        return True  # today's rules may refuse one of its tasks


def _audit_episodes(paths: list[Path]) -> tuple[list[str], str]:
    records = [record for path in paths for record in read_records(path)]
    if outside := sum(not record.can_be_replayed for record in records):
        print(f"{outside} episodes were played on a tool server, and cannot be replayed: they lack the file's history.")
        records = [record for record in records if record.can_be_replayed]
    failures: list[str] = []
    unchecked: Counter[int] = Counter()
    for record in tqdm(records, unit="episode", delay=1, leave=False, disable=None):
        episode = f"{record.policy}, {record.tier}, seed {record.seed}, trial {record.trial}"
        if record.rules_version == RULES_VERSION:
            failures += [f"{episode}: {difference}" for difference in replay(record)]
        elif _comes_out_differently(record):
            unchecked[record.rules_version] += 1
    for version, count in unchecked.items():
        print(
            f"{count} episodes were not checked: they were played under version {version} of the rules, and come out "
            f"differently under today's. `audit` at commit {REPLAYED_BY[version]} replays them."
        )
    if not (replayed := len(records) - unchecked.total()):
        raise BadInput("there are no episodes to replay")
    return failures, f"{'The other' if unchecked else 'All'} {replayed} episodes replay exactly."
