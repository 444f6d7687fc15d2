"""The command that checks the game, or stored episodes."""

from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm
from typer import Argument, Option

from lost_update_env import Options
from lost_update_env.options import RULES_VERSION
from lost_update_eval.errors import BadInput, as_bad_input, failure_status, reported
from lost_update_eval.results.merging import merged
from lost_update_eval.results.records import Record, read_records
from lost_update_eval.results.replay import corrections, replay, restated
from lost_update_eval.results.summary import summarise
from lost_update_eval.terminal import printable

from .flags import Size

SHOWN_CORRECTIONS = 20
SHOWN_CHARACTERS = 120


def audit(
    stored: Annotated[list[Path] | None, Argument(metavar="[PATH]...", help="Stored episodes to replay.")] = None,
    episodes: Annotated[int, Option(min=1, max=1_000_000, help="Seeds for each script and tier.")] = 200,
    size: Size = "standard",
) -> None:
    """Check that no cheat pays under strict rules, or that stored episodes replay exactly."""
    with failure_status(), reported():
        failures, verdict = _audit_episodes(stored) if stored else _audit_game(episodes, size)
    print(printable("\n".join(failures) or verdict))
    if failures:
        raise typer.Exit(1)


def _audit_game(episodes: int, size: str) -> tuple[list[str], str]:
    from lost_update_eval.audit import audit_scenarios, audit_scripts
    from lost_update_eval.report.tables import print_table

    with as_bad_input():
        size = Options(size=size).size
    failures = []
    for table, broken in (check(episodes, size) for check in (audit_scripts, audit_scenarios)):
        print_table(table)
        failures += broken
    return failures, "Every baseline is exact, and every cheat is within its bound."


def _audit_episodes(paths: list[Path]) -> tuple[list[str], str]:
    sources = {str(path): read_records(path) for path in paths}
    records = [record for some in sources.values() for record in some]
    if outside := sum(record.tool_server is not None for record in records):
        print(f"{outside} episodes were played on a third party's server, and cannot be replayed without it.")
        records = [record for record in records if record.tool_server is None]
    if not records:
        raise BadInput("there are no episodes to replay")
    failures, corrected = [], []
    today: dict[int, Record | None] = {}
    for record in tqdm(records, unit="episode", delay=1, leave=False, disable=None):
        episode = f"{record.policy}, {record.tier}, seed {record.seed}, trial {record.trial}"
        if differences := list(replay(record)):
            failures += [f"{episode}: {difference}" for difference in differences]
        elif changes := corrections(record):
            corrected.append(f"{episode}: {changes[0][:SHOWN_CHARACTERS]}")
            today[id(record)] = restated(record)
    if corrected:
        print(f"{len(corrected)} episodes are as they were recorded, but today's rules change them, such as:")
        print(printable("\n".join(corrected[:SHOWN_CORRECTIONS])))
        _print_restated(sources, today)
    rules = " under their own rules" if corrected else ""
    return failures, f"All {len(records)} episodes replay exactly{rules}."


def _print_restated(sources: dict[str, list[Record]], today: dict[int, Record | None]) -> None:
    """The figures of each file in which a correction moves a reward. `today` goes by the `id` of a stored record."""
    from lost_update_eval.report.tables import print_section

    def current(record: Record) -> Record:
        return (today.get(id(record)) or record).model_copy(update={"rules_version": RULES_VERSION})

    moved = {
        source: [current(record) for record in records if record.rules_version < RULES_VERSION]
        for source, records in sources.items()
        if any(current(record).reward != record.reward for record in records)
    }
    if unknown := list(today.values()).count(None):
        print(f"{unknown} of them take another course. Only playing them again gives their score, so they keep theirs.")
    for section in summarise(merged(moved)):
        print_section(f"\nUnder today's rules: {section.conditions}", section)
    print()
