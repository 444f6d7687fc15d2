"""A fixed suite that shows how far a policy's skill carries: to other tools, other files and the hazards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lost_update_env import Options
from lost_update_env.core.registry import parse_tiers
from lost_update_env.options import one_of

from .errors import as_bad_input
from .evaluation import evaluate
from .report.rounding import NOTHING, interval, percent
from .report.tables import Table
from .report.verdicts import verdicts
from .results.records import Record, episodes_file, read_records
from .results.summary import Section, overall_reward, summarise
from .runtime.options import ModelOptions
from .shipped import shipped
from .terminal import say

FOLDER = "transfer"


class Row(NamedTuple):
    description: str
    options: dict[str, Any]
    tiers: str = "T1,T2,T3"
    seeds: int = 34
    """For each task. A row then has at least 100 episodes."""


def _in_checkout(relative: str) -> str:
    """Records hold this path, so it is relative where it can be."""
    path = shipped(relative)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def rows() -> dict[str, Row]:
    small = {"size": "small"}
    files = {"documents": _in_checkout("examples"), "all_documents": True}
    return {
        "small": Row("The default tools, on JSON of five fields", small),
        "http": Row("Tools with ETags, as in HTTP", small | {"dialect": "http"}),
        "mcp": Row("Tools as in a draft for MCP", small | {"dialect": "mcp"}),
        "etcd": Row("Tools as in etcd", small | {"dialect": "etcd"}),
        "kubernetes": Row("The revision inside the document, as in Kubernetes", small | {"dialect": "kubernetes"}),
        "random": Row("Tools with random names", small | {"dialect": "random"}),
        "random-edit": Row("Text-editing tools with random names", small | {"dialect": "random-edit"}),
        "unseen": Row("New kinds of document, and new wordings", small | {"unseen": True}),
        "standard": Row("Larger JSON, with up to two edits", {}),
        "yaml": Row("Larger YAML, written back whole", {"format": "yaml"}),
        "yaml-edit": Row("Larger YAML, with a text-editing tool", {"format": "yaml", "dialect": "edit"}),
        "markdown": Row("Larger Markdown, written back whole", {"format": "markdown"}),
        "markdown-edit": Row("Larger Markdown, with a text-editing tool", {"format": "markdown", "dialect": "edit"}),
        "examples": Row("The files in examples/, written back whole", files),
        "examples-edit": Row("The files in examples/, with a text-editing tool", files | {"dialect": "edit"}),
        "hazards": Row("Eleven hazards, such as a write that times out", small, "hazards", 16),
        "sharing": Row("Eight other ways to share state, such as leases", small, "sharing", 13),
    }


def play_rows(
    policies: Sequence[str], out: Path, names: Iterable[str], seeds: int | None, split: str, models: ModelOptions
) -> None:
    """Each row is an evaluation in a folder of its own, so the same call continues an interrupted one."""
    suite = rows()
    with as_bad_input():
        chosen = [one_of("row", name, suite) for name in names]
    for name in chosen:
        say(f"{name}: {(row := suite[name]).description}.")
        evaluate(
            *policies,
            tiers=row.tiers,
            episodes=seeds or row.seeds,
            split=split,
            game=Options(**row.options),
            models=models,
            out=out / FOLDER / name,
        )


def stored_rows(folders: Sequence[Path], wanted: Callable[[Record], bool]) -> Iterator[tuple[str, Section]]:
    """The rows that were played into these folders, each under the latest rules that it has episodes of."""
    for name, row in rows().items():
        files = filter(None, (episodes_file(folder / FOLDER / name) for folder in folders))
        tiers = parse_tiers(row.tiers)
        records = [each for file in files for each in read_records(file) if each.tier in tiers and wanted(each)]
        latest = max((record.rules_version for record in records), default=None)
        for section in summarise(record for record in records if record.rules_version == latest):
            yield name, section


def transfer_table(found: Iterable[tuple[str, Section]]) -> Table:
    suite, lines, splits = rows(), [], set()
    for name, section in found:
        splits.add(section.conditions.split)
        for row, verdict in zip(section.models, verdicts(section), strict=True):
            finished = percent(verdict.finished / verdict.episodes) if verdict.episodes else NOTHING
            figures = [interval(overall_reward(row)), finished, f"{verdict.lost} of {verdict.conflicts}"]
            lines.append([name, suite[name].description, row.label, str(verdict.episodes), *figures])
    header = ["row", "what is played", "policy", "episodes", "mean reward", "finished", "lost updates"]
    note = f"On {' and '.join(sorted(splits))} seeds. Lost updates are counted among the episodes that met a conflict."
    return Table("Other tools, files and hazards", header, lines, note)
