"""The report on one or more folders: Markdown, JSON, and one HTML file that needs no network."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lost_update_env.errors import BadInput, writing_to

from ..jsonl import replace_texts
from ..locks import sole_writer
from ..results.intervals import Estimate
from ..results.merging import merged
from ..results.records import EPISODES, Record, episodes_file, read_records
from ..results.runs import Run
from ..results.suite import row_folders
from ..results.summary import Section, over_training_seeds, summarise
from .causes import causes_of
from .curves import Curve, read_curve
from .glossary import GAME, SETTINGS
from .overview import overview_table, setting_names
from .page import render_page
from .tables import Table, advice_table, as_markdown, glossary_tables, markdown_text, markdown_verdict, section_tables
from .verdicts import NOISE, verdicts, who_is_best

FORMAT = 1
FILES = ("report.md", "report.json", "report.html")


def write_report(folders: Sequence[Path], out: Path, against: str | None = None) -> list[Section]:
    """A folder may hold episodes, a run's metrics, and the rows of `transfer`."""
    sources: dict[str, list[Record]] = {}
    curves = []
    for folder in dict.fromkeys(folders):
        evaluations, run = list(filter(episodes_file, [folder, *row_folders(folder)])), Run(folder)
        if not evaluations and not run.metrics.is_file():
            raise BadInput(f"{folder} holds neither {EPISODES} nor {run.metrics.name}")
        sources |= {str(each): read_records(each) for each in evaluations}
        curves += [curve] if (curve := read_curve(run)) else []
    records = merged(sources)
    if not records and not curves:
        raise BadInput("there are no episodes or training steps to report on")
    sections = summarise(records, against)
    with sole_writer(out, "report", wait=True):
        write_files(sections, curves, out)
    return sections


def write_files(
    sections: list[Section], curves: list[Curve], out: Path, is_shown: Callable[[Record], bool] = bool
) -> None:
    """Of an episode that is not shown, the files hold figures alone, and no text."""
    page = render_page(sections, curves, is_shown)
    texts = (markdown(sections, curves), json.dumps(figures(sections, curves), indent=1), page)
    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)
        replace_texts({out / name: (text, "\n") for name, text in zip(FILES, texts, strict=True)})


def markdown(sections: list[Section], curves: list[Curve]) -> str:
    def shown(tables: list[Table], level: str = "###") -> list[str]:
        return [f"{level} {markdown_text(table.title)}\n\n{as_markdown(table)}" for table in tables if table.rows]

    parts = ["# Lost Update report"]
    if sections:
        parts += [*shown([overview_table(sections)], "##"), GAME, f"{NOISE} {SETTINGS}"]
        parts += shown([advice_table(sections)], "##")
    for section, name in zip(sections, setting_names(sections), strict=True):
        best = (markdown_text(f"{task}: {words}") for task in section.tiers if (words := who_is_best(section, task)))
        parts += [
            f"## {markdown_text(name)}",
            f"{markdown_text(section.conditions.title)}.",
            *map(markdown_verdict, verdicts(section)),
            *best,
            *shown(section_tables(section) + glossary_tables(section)),
        ]
    for curve in curves:
        parts += [f"## Training: {markdown_text(curve.name)}", *shown(curve.tables())]
    return "\n\n".join(parts)


def figures(sections: list[Section], curves: list[Curve]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return value._asdict() if isinstance(value, Estimate) else value

    def policies(section: Section) -> list[dict[str, Any]]:
        return [
            {
                "policy": row.label,
                "weights": row.weights,
                "sampling": row.sampling,
                "tiers": {
                    tier: plain(vars(cell) | {"difference": row.differences.get(tier)})
                    for tier, cell in row.cells.items()
                },
            }
            for row in section.rows
        ]

    return {
        "format": FORMAT,
        "sections": [
            {
                "split": section.conditions.split,
                **section.conditions.named_options(),
                "reference": section.reference,
                "verdicts": [plain(vars(verdict)) for verdict in verdicts(section)],
                "causes": {row.label: causes_of(row) for row in section.rows},
                "policies": policies(section),
                "pooled": policies(pooled[0]) if (pooled := over_training_seeds(section)) else [],
            }
            for section in sections
        ],
        "runs": [vars(curve) | {"stages": [stage._asdict() for stage in curve.stages]} for curve in curves],
    }
