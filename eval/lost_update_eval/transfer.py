"""A fixed suite that shows how far a policy's skill carries: to other tools, other files and the hazards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from lost_update_env import Options
from lost_update_env.core.registry import parse_tiers
from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.options import RULES_VERSION, one_of
from lost_update_env.terminal import say
from lost_update_runtime.options import ModelOptions

from .evaluation import evaluate
from .policies.by_name import is_program, resolve
from .report.rounding import NOTHING, interval, percent
from .report.tables import Table, prompt_note
from .report.verdicts import verdict_on
from .results.merging import merged_by_number
from .results.records import Record, episodes_file, read_records
from .results.suite import FOLDER, rows
from .results.summary import PolicyResult, Section, mean_reward, summarise

if TYPE_CHECKING:
    from lost_update_runtime.weights import Weights


def play_rows(
    policies: Sequence[str], out: Path, names: Iterable[str], seeds: int | None, split: str, models: ModelOptions
) -> Iterator[tuple[str, Section]]:
    """Each row is an evaluation in a folder of its own, so the same call continues an interrupted one."""
    suite = rows()
    with as_bad_input():
        chosen = [one_of("row", name, suite) for name in names]
        split = one_of("split", split, ("test", "validation"))
    for name, program in product(chosen, filter(is_program, policies)):
        try:
            resolve([program], models, Options(**suite[name].options), parse_tiers(suite[name].tiers))
        except BadInput as error:
            raise BadInput(f"the row {name} cannot be played, so choose others with --rows: {error}") from None
    for name in dict.fromkeys(chosen):
        say(f"{name}: {(row := suite[name]).description}.")
        evaluation = evaluate(
            *policies,
            tiers=row.tiers,
            episodes=seeds or row.seeds,
            split=split,
            game=Options(**row.options),
            models=models,
            out=out / FOLDER / name,
            mcp_server=row.server,
            mcp_tools=row.tools,
        )
        yield name, evaluation.summary


def stored_rows(
    folders: Sequence[Path], label: Callable[[Record], str | None], weights: "Weights | None" = None
) -> Iterator[tuple[str, Section]]:
    """The rows that were played into these folders, each under the latest rules that it has episodes of.

    `label` names an episode's policy, or leaves the episode out. If it keeps those of an adapter and its base model,
    `weights` leaves out those that were played before a change to their config or tokenizer.
    """
    is_current = _current_for(weights) if weights else bool
    for name, row in rows().items():
        files = filter(None, (episodes_file(folder / FOLDER / name) for folder in folders))
        tiers = parse_tiers(row.tiers)
        records = merged_by_number(
            [
                record.model_copy(update={"policy": policy})
                for record in read_records(file)
                if record.tier in tiers and (policy := label(record)) and is_current(record)
            ]
            for file in files
        )
        latest = max((record.rules_version for record in records), default=None)
        for section in summarise(record for record in records if record.rules_version == latest):
            yield name, section


def _current_for(weights: "Weights") -> Callable[[Record], bool]:
    from lost_update_runtime.models import present_setup

    digest, base, setup = weights.digest(), replace(weights, adapter=None), cache(present_setup)
    return lambda record: not record.setup or record.setup == setup(weights if record.weights == digest else base)


def transfer_table(found: Sequence[tuple[str, Section]]) -> Table:
    suite, lines = rows(), []
    splits = sorted({section.conditions.split for _, section in found})
    for name, section in found:
        played = suite[name].description + (f", on {section.conditions.split} seeds" if len(splits) > 1 else "")
        tasks = set(parse_tiers(suite[name].tiers))
        if (version := section.conditions.options.rules_version) != RULES_VERSION:
            played += f", under rules of version {version}"
        for policy in section.rows:
            verdict = verdict_on(policy)
            finished = percent(verdict.finished / verdict.episodes) if verdict.episodes else NOTHING
            figures = [interval(mean_reward(policy.records)), finished, f"{verdict.lost} of {verdict.conflicts}"]
            covered = len(tasks & policy.cells.keys())
            part = f" ({covered} of the {len(tasks)} tasks)" if covered < len(tasks) else ""
            lines.append([name, played + part, _label(policy), str(verdict.episodes), *figures])
    header = ["row", "what is played", "policy", "episodes", "mean reward", "finished", "lost updates"]
    note = f"On {' and '.join(splits)} seeds. Lost updates are counted among the episodes that met a conflict."
    return Table("Other tools, files and hazards", header, lines, note)


def _label(policy: PolicyResult) -> str:
    temperature = (policy.sampling or {}).get("temperature")
    label = f"{policy.label} at temperature {temperature:g}" if temperature else policy.label
    return " ".join([label, *prompt_note(policy)])
