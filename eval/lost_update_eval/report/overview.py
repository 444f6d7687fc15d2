"""The report's first table: tasks, tools and files down the side, and policies across."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lost_update_env.core.registry import CONTESTED_TIERS, GROUPS
from lost_update_env.options import RULES_VERSION

from ..grouping import grouped
from ..results.intervals import Estimate
from ..results.records import Conditions
from ..results.summary import CONTESTED, PolicyResult, Section, mean_reward
from .causes import CAUSES, causes_of
from .rounding import interval
from .tables import Table
from .verdicts import met_a_conflict

MOST_TASKS = 12
"""With more than this in all settings together, a line is a group of tasks."""
NOTE = (
    "Each cell has the mean reward with its 95% interval, the lost updates among the episodes that met a conflict, "
    "and the commonest cause of failure."
)


class Cell(NamedTuple):
    reward: Estimate | None
    episodes: int
    lost: int
    conflicts: int
    causes: dict[str, int]
    part: str
    """Empty if the policy played all of the line's tasks."""

    @property
    def lost_updates(self) -> str:
        return f"lost {self.lost} of {self.conflicts}" if self.conflicts else "no conflict"

    @property
    def main_cause(self) -> str:
        return next((f"{CAUSES[cause].name} in {n} of {self.episodes}" for cause, n in self.causes.items()), "")

    def __str__(self) -> str:
        return "; ".join(filter(None, (interval(self.reward), self.part, self.lost_updates, self.main_cause)))


class Line(NamedTuple):
    setting: int
    """Its section, counted from 1."""
    tasks: str
    """A task, or a group of them."""
    name: str
    cells: dict[str, Cell]


def group_of(task: str) -> str:
    if task in CONTESTED_TIERS:
        return CONTESTED
    return next((group for group in ("hazards", "sharing") if task in GROUPS[group]), task)


def policies_in(sections: Sequence[Section]) -> list[str]:
    """The models, and then the scripts."""
    rows = sorted((row for section in sections for row in section.rows), key=lambda row: bool(row.script))
    return list(dict.fromkeys(row.label for row in rows))


def overview(sections: Sequence[Section]) -> list[Line]:
    tasks = [[task for task in section.tiers if task != CONTESTED] for section in sections]
    by_task = sum(map(len, tasks)) <= MOST_TASKS
    lines = []
    for number, (section, setting, own) in enumerate(zip(sections, setting_names(sections), tasks, strict=True), 1):
        for group, members in grouped(own, str if by_task else group_of).items():
            is_whole = len(members) == len(CONTESTED_TIERS if group == CONTESTED else GROUPS.get(group, members))
            name = group if is_whole else ", ".join(members)
            cells = {row.label: _cell(row, members) for row in section.rows if row.cells.keys() & set(members)}
            lines.append(Line(number, group, f"{name}: {setting}" if len(sections) > 1 else name, cells))
    return lines


def _cell(row: PolicyResult, tasks: list[str]) -> Cell:
    records = [record for record in row.records if record.tier in tasks]
    scored = [record for record in records if record.reward is not None]
    conflicts = list(filter(met_a_conflict, scored))
    lost = sum(record.lost_update for record in conflicts)
    played = len({record.tier for record in records})
    part = f"only {played} of the {len(tasks)} tasks" if played < len(tasks) else ""
    return Cell(mean_reward(records), len(scored), lost, len(conflicts), causes_of(row, scored), part)


def overview_table(sections: Sequence[Section]) -> Table:
    policies = policies_in(sections)
    rows = [[line.name, *(str(line.cells.get(policy, "")) for policy in policies)] for line in overview(sections)]
    return Table("Results", ["played", *policies], rows, NOTE)


def setting_names(sections: Sequence[Section]) -> list[str]:
    """Each by what sets it apart from the others. A digest is given only where nothing else does."""
    facts = [_facts(section.conditions) for section in sections]
    keys = dict.fromkeys(key for each in facts for key in each)
    varying = [key for key in keys if len(facts) == 1 or len({each.get(key, "") for each in facts}) > 1]
    plain = [", ".join(filter(None, (each.get(key) for key in varying))) or "the defaults" for each in facts]
    counts = Counter(plain)
    return [
        name if counts[name] == 1 else f"{name} ({_contents(section.conditions)})"
        for name, section in zip(plain, sections, strict=True)
    ]


def _facts(conditions: Conditions) -> dict[str, str]:
    """The documents, and whatever is not as usual. The rest are empty."""
    options, varied = conditions.options, dict(conditions.options.variations)
    for hidden in ("dialect_definition", "documents_digest", "all_documents", "documents", "format"):
        varied.pop(hidden, None)
    dialect = varied.pop("dialect", None)
    tools = varied.pop("tool_server", None) or (dialect and f"{dialect} tools")
    facts = {
        "tools": tools,
        "documents": f"files in {options.documents}" if options.documents else f"{options.size} {options.format}",
        "unseen": options.unseen and "unseen families",
        **{name: f"{name} {value}" for name, value in varied.items()},
        "budget": options.budget != type(options).budget and f"{options.budget} calls",
        "rules": options.rules != "strict" and f"{options.rules} rules",
        "version": options.rules_version != RULES_VERSION and f"rules of version {options.rules_version}",
        "split": conditions.split != "test" and f"{conditions.split} seeds",
    }
    return {key: str(fact or "") for key, fact in facts.items()}


def _contents(conditions: Conditions) -> str:
    options = conditions.options
    digests = (digest[:8] for digest in (options.dialect_digest, options.documents_digest) if digest)
    return ", ".join([*digests, *["all files"] * options.all_documents]) or str(conditions)
