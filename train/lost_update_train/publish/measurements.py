"""What has been measured of an adapter, for its card."""

import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lost_update_env.terminal import say
from lost_update_eval.drift.measure import drift_table, stored_drift
from lost_update_eval.report.tables import Table
from lost_update_eval.results.records import Record
from lost_update_eval.results.suite import rows
from lost_update_eval.results.summary import Section
from lost_update_eval.transfer import stored_rows, transfer_table
from lost_update_runtime.weights import model_digest

from ..run.local_names import THIS_ADAPTER
from .origin import Origin

BASE_MODEL = "the base model"


@dataclass(frozen=True)
class Measurements:
    sections: list[Section]
    transfer_records: list[Record]
    has_base_row: bool
    transfer: Table | None
    rows_not_played: list[str]
    drift: Table | None


def measurements_of(origin: Origin, sections: list[Section], folders: list[Path]) -> Measurements:
    """Says which command would fill each gap."""
    weights, digest = origin.weights, origin.digest
    base_digest = cache(lambda: model_digest(weights.base))  # which may be a large download

    def label(of: str | None) -> str | None:
        return THIS_ADAPTER if of == digest else BASE_MODEL if of and of == base_digest() else None

    found = list(stored_rows(folders, lambda record: label(record.weights), weights))
    played = {name for name, section in found if any(row.weights == digest for row in section.rows)}
    drifts = stored_drift(weights)
    measured = Measurements(
        sections,
        [record for _, section in found for row in section.rows for record in row.records],
        has_base_row=any({THIS_ADAPTER, BASE_MODEL} <= {label(row.weights) for row in each.rows} for each in sections),
        transfer=transfer_table(found) if played else None,
        rows_not_played=[name for name in rows() if name not in played],
        drift=drift_table(drifts) if drifts else None,
    )
    adapter, base, folder = (shlex.quote(str(each)) for each in (weights.adapter, weights.base, folders[0]))
    if not measured.has_base_row:
        say(f"The card will have no row for the base model. Add {base} to the policies of your `lost-update eval`.")
    if not played:
        say(f"The card will say nothing of other tools or files. Run: lost-update transfer {adapter} --out {folder}")
    if not drifts:
        say(f"The card will give no drift. Run: lost-update drift {adapter} --save")
    return measured
