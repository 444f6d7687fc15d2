"""What an evaluation must show for CI to pass. A gate judges models and agents, and not the scripts beside them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from lost_update_env.errors import BadInput, writing_to
from lost_update_env.terminal import printable
from lost_update_runtime.rollout import EpisodeKey

from .grouping import grouped
from .jsonl import replace_text
from .policy import Policy
from .results.changes import changes
from .results.records import Conditions, Record, read_records
from .results.regression import FEWEST_PAIRS, regression
from .results.summary import CONTESTED, PolicyResult, Section, script_of

Baselines = dict[str, list[Record]]
"""By the name of the policy that is set against them."""
SCORED = "every episode has a score"
_FREE = dict.fromkeys(("documents", "tool_server"))
"""A baseline may come from another checkout, and the server may be what has changed."""


class Check(NamedTuple):
    policy: str
    name: str
    failure: str | None


@dataclass(frozen=True)
class Gate:
    fail_under: float | None = None
    max_lost_updates: int | None = None
    baseline: str | Path | None = None

    def __post_init__(self) -> None:
        if self.fail_under is not None and not 0 <= self.fail_under <= 1:
            raise BadInput(f"--fail-under cannot be {self.fail_under}: it must be from 0 to 1")
        if self.max_lost_updates is not None and not 0 <= self.max_lost_updates < math.inf:
            raise BadInput(f"--max-lost-updates cannot be {self.max_lost_updates}")

    def __bool__(self) -> bool:
        return any(each is not None for each in vars(self).values())

    def baselines(self, policies: Sequence[Policy], conditions: Conditions, keys: Sequence[EpisodeKey]) -> Baselines:
        """Refuses, ahead of any play, a gate that could not fail."""
        if self.max_lost_updates is not None and all(key.tier == "T0" for key in keys):
            raise BadInput("--max-lost-updates needs a task with a rival, and T0 has none")
        if self.baseline is None:
            return {}
        stored = [record for record in read_records(Path(self.baseline)) if record.reward is not None]
        if not stored:
            raise BadInput(f"the baseline {self.baseline} has no episode with a score")
        asked, wanted = _comparable(conditions), set(keys)
        alike = {each for each in {record.conditions for record in stored} if _comparable(each) == asked}
        if not alike:
            differences = changes(_comparable(stored[-1].conditions), asked)
            raise BadInput(f"the baseline {self.baseline} was played with other settings ({differences})")
        usable = (record for record in stored if record.key in wanted and record.conditions in alike)
        by_name = grouped(usable, lambda record: record.policy)
        models = [name for name, own in by_name.items() if not script_of(own[0])]
        judged = [each.name for each in policies if not script_of(each)] or [each.name for each in policies]
        found = {name: by_name.get(name, by_name[models[0]] if len(models) == 1 else []) for name in judged}
        if lacking := [name for name, own in found.items() if len(own) < FEWEST_PAIRS]:
            raise BadInput(
                f"the baseline {self.baseline} has {len(found[lacking[0]])} of these episodes for {lacking[0]}, and it "
                f"takes {FEWEST_PAIRS} to tell. It has some for: {', '.join(by_name) or 'no policy'}"
            )
        return found

    def checks(self, section: Section, baselines: Baselines) -> list[Check]:
        return [Check(row.label, *each) for row in section.models for each in self._checks(row, baselines)]

    def _checks(self, row: PolicyResult, baselines: Baselines) -> Iterator[tuple[str, str | None]]:
        errors = [record.error for record in row.records if record.reward is None]
        yield SCORED, f"{len(errors)} episodes met infrastructure errors, such as: {errors[0]}" if errors else None
        for tier, cell in row.cells.items():
            if self.fail_under is not None and tier != CONTESTED and cell.reward:
                failure = f"mean reward on {tier} is {cell.reward.mean:.3f}, which is under {self.fail_under}"
                yield f"mean reward on {tier}", failure if cell.reward.mean < self.fail_under else None
        if self.max_lost_updates is not None:
            yield "lost updates", self._on_lost_updates(row.scored, self.max_lost_updates)
        if row.label in baselines:
            found = regression(row.records, baselines[row.label])
            yield "no worse than the baseline", found and f"it is worse than in {self.baseline}: {found}"

    def _on_lost_updates(self, scored: list[Record], most: int) -> str | None:
        if (lost := sum(record.lost_update for record in scored)) > most:
            return f"it lost an update in {lost} of {len(scored)} episodes, and {most} are allowed"
        tested = sum(bool(record.met_hazard) for record in scored)
        untested = sum(record.outcome == "untested" for record in scored)
        return None if tested > untested else f"it met a conflict in {tested} episodes, and {untested} were untested"


def _comparable(conditions: Conditions) -> dict[str, object]:
    options = conditions.options
    named = replace(options, dialect="./file") if options.dialect_definition else options
    return {"split": conditions.split, **conditions._replace(options=named).named_options(), **_FREE}


def write_junit(checks: Sequence[Check], path: Path) -> None:
    """A test case for each check. Episodes with no score are an error, and the rest are failures."""
    root = ElementTree.Element("testsuites", name="lost-update")
    for policy, own in grouped(checks, lambda check: check.policy).items():
        suite = ElementTree.SubElement(root, "testsuite", name=(name := _xml_text(policy)))
        for check in own:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=_xml_text(check.name))
            if check.failure:
                kind = "error" if check.name == SCORED else "failure"
                ElementTree.SubElement(case, kind, message=_xml_text(check.failure)).text = _xml_text(check.failure)
        counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
        suite.attrib |= {key: str(len(suite.findall(pattern))) for key, pattern in counts.items()}
    ElementTree.indent(root)
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_text(path, ElementTree.tostring(root, "unicode") + "\n")


def _xml_text(text: str) -> str:
    """XML has no way to write most control characters."""
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
