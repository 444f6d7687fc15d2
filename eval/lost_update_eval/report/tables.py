"""The tables of a section as plain text cells, for the terminal, Markdown and HTML alike."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from lost_update_env.terminal import printable

from ..results.summary import CONTESTED, PolicyResult, Section, TaskResult, over_training_seeds
from .causes import CAUSES, causes_of
from .glossary import OUTCOME_MEANINGS, script_entry, task_entry
from .rounding import NOTHING, interval, number, percent
from .verdicts import Verdict, verdicts

MOST_COLUMNS = 7
ADVICE_NOTE = (
    "A failed episode's cause is the call at which it left the right play. "
    "These are things to try: score the model again to see whether one helps."
)


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def _task_cells(row: PolicyResult) -> dict[str, TaskResult]:
    return {tier: cell for tier, cell in row.cells.items() if tier != CONTESTED}


def _all_cells(section: Section) -> list[tuple[str, str, TaskResult]]:
    """Each with its policy and task."""
    return [(row.label, tier, cell) for row in section.rows for tier, cell in _task_cells(row).items()]


def reward_table(section: Section) -> Table:
    rows = [
        [row.label, *(interval(row.cells[tier].reward) if tier in row.cells else NOTHING for tier in section.tiers)]
        for row in section.rows
    ]
    return Table("Mean reward, with 95% intervals", ["policy", *section.tiers], rows, how_played(section))


def prompt_note(row: PolicyResult) -> list[str]:
    return ["with a system prompt of its own"] if "system_prompt" in (row.sampling or {}) else []


def how_played(section: Section) -> str:
    seeds = sorted({cell.seeds for _, _, cell in _all_cells(section)})
    notes = [f"{seeds[0]}{f' to {seeds[-1]}' if len(seeds) > 1 else ''} seeds a task."]
    if documents := max((cell.documents or 0 for row in section.rows for cell in row.cells.values()), default=0):
        notes.append(
            f"They fall on {documents} document{'s' if documents > 1 else ''}, which is what the intervals count."
        )
    for row in section.rows:
        cells = _task_cells(row).values()
        if sent := [record.request for record in row.scored if record.request is not None]:
            temperature = sent[0].get("temperature", "left to the server")
        else:
            temperature = (row.sampling or {}).get("temperature")
        facts = [] if temperature is None else [f"temperature {temperature}"]
        facts += prompt_note(row)
        if written := sum(cell.output_tokens for cell in cells):
            facts.append(f"{sum(cell.input_tokens for cell in cells):,} tokens in, {written:,} out")
        if errors := sum(cell.errors for cell in cells):
            scored = sum(cell.episodes for cell in cells)
            facts.append(f"{errors} infrastructure errors, not scored ({scored} episodes were)")
        if cut_off := sum(cell.cut_off for cell in cells):
            limit = max(cell.turn_limit or 0 for cell in cells)
            facts.append(f"{cut_off} episodes cut off" + (f" (turn limit {limit} tokens)" if limit else ""))
        notes += [f"{row.label}: {', '.join(facts)}."] if facts else []
    return " ".join(notes)


def difference_table(section: Section) -> Table:
    """Scripts are set against the reference only where there is no other model to set against it."""
    others = [row for row in section.rows if row.differences]
    rows = [
        [row.label, *(interval(row.differences.get(tier), "+") for tier in section.tiers)]
        for row in [row for row in others if not row.script] or others
    ]
    return Table(f"Reward minus that of {section.reference}, paired by seed", ["policy", *section.tiers], rows)


def behaviour_table(section: Section) -> Table:
    k = max(max(cell.pass_hat, default=1) for row in section.rows for cell in row.cells.values())
    columns: dict[str, Callable[[TaskResult], object]] = {
        "episodes": lambda cell: cell.episodes,
        "met": lambda cell: NOTHING if cell.met is None else cell.met,
        "cut off": lambda cell: cell.cut_off,
        "success": lambda cell: percent(cell.success and cell.success.mean),
        **({f"pass^{k}": lambda cell: percent(cell.pass_hat.get(k))} if k > 1 else {}),
        "lost": lambda cell: cell.lost_updates,
        "damage": lambda cell: cell.damaged,
        "wrong": lambda cell: cell.wrong_values,
        "write": lambda cell: percent(cell.write_rate),
        "recovery": lambda cell: percent(cell.recovery),
        "calls": lambda cell: NOTHING if cell.calls is None else f"{cell.calls:.1f}",
        "oracle": lambda cell: NOTHING if cell.oracle_calls is None else f"{cell.oracle_calls:.1f}",
    }
    rows = [[label, tier, *(str(of(cell)) for of in columns.values())] for label, tier, cell in _all_cells(section)]
    note = (
        "Met counts the episodes in which the conflict or hazard came about, and cut off those that ended at a token "
        "limit. Lost, damage and wrong count those with a lost update, with other harm outside the task, and with a "
        "wrong value in the task's own place. Write is the share with "
        "an unconditional write. Recovery is success among the episodes in which a write was refused. Calls is "
        "the mean for the policy, and oracle the mean that the right play needs."
    ) + (f" pass^{k} is the chance that {k} tries of one seed all succeed." if k > 1 else "")
    return Table("Behaviour", ["policy", "task", *columns], rows, note)


def failure_table(section: Section) -> Table:
    failing = [(label, tier, cell) for label, tier, cell in _all_cells(section) if cell.outcomes.keys() - {"success"}]
    seen = {kind for _, _, cell in failing for kind in cell.outcomes} - {"success"}
    kinds = [kind for kind in OUTCOME_MEANINGS if kind in seen]
    rows = [
        [label, tier, str(cell.episodes), *(str(cell.outcomes.get(kind, 0)) for kind in kinds)]
        for label, tier, cell in failing
    ]
    note = " ".join(f"{kind}: {OUTCOME_MEANINGS[kind]}." for kind in kinds)
    if any(tier == "T3" for _, tier, _ in failing):
        note += (
            " On T3 the rival may rename the task's key, and no prompt says so. The edit belongs under the new name."
        )
    return Table("How episodes failed", ["policy", "task", "episodes", *kinds], rows, note)


def pooled_tables(section: Section) -> list[Table]:
    if not (found := over_training_seeds(section)):
        return []
    pooled, pools = found
    rewards, last = reward_table(pooled), pooled.tiers[-1]

    def each_run(name: str) -> str:
        estimates = [row.cells[last].reward for row in pools.get(name, ()) if last in row.cells]
        return ", ".join(number(estimate.mean) for estimate in estimates if estimate)

    note = "The intervals cover the choice of episodes, and not of training seeds. The last column shows that spread."
    rows = [[*row, each_run(row[0])] for row in rewards.rows]
    header = [*rewards.header, f"{last} of each run"]
    return [Table("Mean reward over training seeds", header, rows, note), difference_table(pooled)]


def advice_table(sections: list[Section]) -> Table:
    rows = [list(map(without_backticks, CAUSES[cause])) for cause in causes_seen(sections)]
    header = ["cause", "what happened", "in the prompt", "in the tools", "in training"]
    return Table("What to change", header, rows, ADVICE_NOTE)


def causes_seen(sections: list[Section]) -> list[str]:
    """Among the models, the commonest first."""
    seen = sum((Counter(causes_of(row)) for section in sections for row in section.models), Counter[str]())
    return [cause for cause, _ in seen.most_common()]


def glossary_tables(section: Section) -> list[Table]:
    tasks = [_task_row(tier) for tier in section.tiers if tier != CONTESTED]
    plays: dict[tuple[str, str], list[str]] = {}
    for row in section.rows:
        for tier in _task_cells(row) if row.script else ():
            play = script_entry(str(row.script), tier, section.conditions.options.style)
            plays.setdefault((row.label, play), []).append(tier)
    scripts = [[label, ", ".join(tiers), without_backticks(play)] for (label, play), tiers in plays.items()]
    note = f"{CONTESTED} is the mean over T1, T2 and T3." if CONTESTED in section.tiers else ""
    tables = [
        Table("Tasks", ["task", "what happens", "the right play"], tasks, note),
        Table("Scripts", ["script", "on", "what it does"], scripts),
    ]
    return [table for table in tables if table.rows]


def _task_row(tier: str) -> list[str]:
    summary, right_play, check = map(without_backticks, task_entry(tier))
    return [tier, summary, f"{right_play}. Its check: {check}" if check else right_play]


def without_backticks(text: str) -> str:
    return text.replace("`", "")


def upright(table: Table) -> Table:
    """A table of policies by many scenarios is turned, so that it fits a page."""
    if len(table.header) <= MOST_COLUMNS or not 0 < len(table.rows) < len(table.header) - 1:
        return table
    header, *rows = map(list, zip(table.header, *table.rows, strict=True))
    return table._replace(header=["task", *header[1:]], rows=rows)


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


def print_section(title: str, section: Section, details: bool = True) -> None:
    print(printable(title))
    for table in section_tables(section, details):
        print_table(table)


def print_table(table: Table) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 160
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in table.header:
        shown.add_column(Text(printable(name)), overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text(printable(cell)) for cell in row))
    console.print(Text(f"\n{printable(table.title)}", "bold"), shown)
    if table.note:
        console.print(Text(printable(table.note), "dim"))


def print_verdicts(section: Section) -> None:
    console = Console(highlight=False, soft_wrap=True)
    for each in verdicts(section):
        console.print(Text.assemble((f"\n{printable(each.policy)}: ", "bold"), printable(" ".join(each.sentences))))


def markdown_verdict(verdict: Verdict) -> str:
    return f"**{markdown_text(verdict.policy)}:** {markdown_text(' '.join(verdict.sentences))}"
