"""The tables of a section as plain text cells, for the terminal, Markdown and HTML alike."""

import re
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from lost_update_env import OUTCOMES
from lost_update_env.baselines.by_name import script_names

from ..results.intervals import Estimate
from ..results.summary import CONTESTED, PolicyResult, Section, TierResult, over_training_seeds
from ..terminal import printable

NOTHING = "n/a"
MOST_COLUMNS = 7


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def interval(estimate: Estimate | None, sign: str = "") -> str:
    return NOTHING if estimate is None else "{:{s}.2f} [{:{s}.2f}, {:{s}.2f}]".format(*estimate, s=sign)


def _percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.0%}"


def _tier_cells(row: PolicyResult) -> dict[str, TierResult]:
    return {tier: cell for tier, cell in row.cells.items() if tier != CONTESTED}


def reward_table(section: Section) -> Table:
    rows = [
        [row.label, *(interval(row.cells[tier].reward) if tier in row.cells else NOTHING for tier in section.tiers)]
        for row in section.rows
    ]
    seeds = sorted({cell.seeds for row in section.rows for cell in _tier_cells(row).values()})
    notes = [f"{seeds[0]}{f' to {seeds[-1]}' if len(seeds) > 1 else ''} seeds a tier."]
    if documents := max((cell.documents or 0 for row in section.rows for cell in row.cells.values()), default=0):
        notes.append(f"They fall on {documents} document{'s' * (documents > 1)}, which is what the intervals count.")
    for row in section.rows:
        cells = _tier_cells(row).values()
        sent = next(
            (each.request for each in row.records if each.reward is not None and each.request is not None), row.sampling
        )
        facts = [] if sent is None else [f"temperature {sent.get('temperature', 'left to the server')}"]
        if written := sum(cell.output_tokens for cell in cells):
            facts.append(f"{sum(cell.input_tokens for cell in cells):,} tokens in, {written:,} out")
        if errors := sum(cell.errors for cell in cells):
            scored = sum(cell.episodes for cell in cells)
            facts.append(f"{errors} infrastructure errors, not scored ({scored} episodes were)")
        if cut_off := sum(cell.cut_off for cell in cells):
            limit = max(cell.turn_limit or 0 for cell in cells)
            facts.append(f"{cut_off} episodes cut off" + (f" (turn limit {limit} tokens)" if limit else ""))
        notes += [f"{row.label}: {', '.join(facts)}."] if facts else []
    return Table("Mean reward, with 95% intervals", ["policy", *section.tiers], rows, " ".join(notes))


def difference_table(section: Section) -> Table:
    """Scripts are set against the reference only where there is no other model to set against it."""
    others = [row for row in section.rows if row.differences]
    rows = [
        [row.label, *(interval(row.differences.get(tier), "+") for tier in section.tiers)]
        for row in [row for row in others if row.label not in script_names()] or others
    ]
    return Table(f"Reward minus that of {section.reference}, paired by seed", ["policy", *section.tiers], rows)


def behaviour_table(section: Section) -> Table:
    k = max(max(cell.pass_hat, default=1) for row in section.rows for cell in row.cells.values())
    header = [
        "policy",
        "tier",
        "episodes",
        "met",
        "cut off",
        "success",
        *([f"pass^{k}"] if k > 1 else []),
        "clobber",
        "write",
        "recovery",
        "calls",
        "oracle",
    ]
    rows = [
        [
            row.label,
            tier,
            *(NOTHING if count is None else str(count) for count in (cell.episodes, cell.met, cell.cut_off)),
            _percent(cell.success and cell.success.mean),
            *([_percent(cell.pass_hat.get(k))] if k > 1 else []),
            _percent(cell.clobber_rate and cell.clobber_rate.mean),
            _percent(cell.write_rate),
            _percent(cell.recovery),
            *(NOTHING if calls is None else f"{calls:.1f}" for calls in (cell.calls, cell.oracle_calls)),
        ]
        for row in section.rows
        for tier, cell in _tier_cells(row).items()
    ]
    note = (
        "Met counts the episodes in which the conflict or hazard came about, and cut off those that ended at a token "
        "limit. Clobber and write are shares of episodes. Recovery is success among the episodes that met a conflict. "
        "Calls is the mean for the policy, and oracle the mean that the oracle needs."
    )
    return Table("Behaviour", header, rows, note)


def failure_table(section: Section) -> Table:
    failing = [(row, tier, cell) for row in section.rows for tier, cell in _tier_cells(row).items()]
    failing = [each for each in failing if each[2].outcomes.keys() - {"success"}]
    kinds = [kind for kind in OUTCOMES[1:] if any(kind in cell.outcomes for _, _, cell in failing)]
    rows = [
        [row.label, tier, str(cell.episodes), *(str(cell.outcomes.get(kind, 0)) for kind in kinds)]
        for row, tier, cell in failing
    ]
    note = (
        "On T3 the rival may rename the task's key, and no prompt says so. The agent is expected to find it under its "
        "new name and make the edit there. One that stops instead has given up."
    ) * any(tier == "T3" for _, tier, _ in failing)
    return Table("How episodes failed", ["policy", "tier", "episodes", *kinds], rows, note)


def pooled_tables(section: Section) -> list[Table]:
    if not (found := over_training_seeds(section)):
        return []
    pooled, pools = found
    rewards, differences, last = reward_table(pooled), difference_table(pooled), pooled.tiers[-1]

    def each_run(name: str) -> str:
        estimates = [row.cells[last].reward for row in pools.get(name, ()) if last in row.cells]
        return ", ".join(f"{estimate.mean:.2f}" for estimate in estimates if estimate)

    note = "The intervals cover the choice of episodes, and not of training seeds. The last column shows that spread."
    rows = [[*row, each_run(row[0])] for row in rewards.rows]
    return [
        Table("Mean reward over training seeds", [*rewards.header, f"{last} of each run"], rows, note),
        differences,
    ]


def upright(table: Table) -> Table:
    """A table of policies by many scenarios is turned, so that it fits a page."""
    if len(table.header) <= MOST_COLUMNS or not 0 < len(table.rows) < len(table.header) - 1:
        return table
    header, *rows = map(list, zip(table.header, *table.rows, strict=True))
    return table._replace(header=["tier", *header[1:]], rows=rows)


def section_tables(section: Section, details: bool = True) -> list[Table]:
    tables = [*map(upright, (reward_table(section), difference_table(section), *pooled_tables(section)))]
    tables += [behaviour_table(section), failure_table(section)] if details else []
    return [table for table in tables if table.rows]


def markdown_text(text: str) -> str:
    """Nothing in `text` can open a tag, a link, emphasis or a new cell."""
    text = printable(text).replace("\n", " ").replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*|#~$@]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|:(?=//)|(?<=www)\.)", r"\\\1", text)


def as_markdown(table: Table) -> str:
    lines = [[*map(markdown_text, row)] for row in (table.header, ["---"] * len(table.header), *table.rows)]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{body}\n\n{markdown_text(table.note)}" if table.note else body


def print_table(table: Table) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 160
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in table.header:
        shown.add_column(Text(name), overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text(printable(cell)) for cell in row))
    console.print(Text(f"\n{printable(table.title)}", "bold"), shown)
    if table.note:
        console.print(Text(printable(table.note), "dim"))
