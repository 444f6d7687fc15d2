"""What has been measured of an adapter, for its card."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from lost_update_eval.drift.measure import drift_table, stored_drift
from lost_update_eval.report.tables import Table
from lost_update_eval.results.summary import Section
from lost_update_eval.runtime.weights import Weights, model_digest
from lost_update_eval.terminal import say
from lost_update_eval.transfer import rows, stored_rows, transfer_table

from ..run.local_names import THIS_ADAPTER

BASE_MODEL = "the base model"


@dataclass(frozen=True)
class Evidence:
    sections: list[Section]
    has_base_row: bool
    transfer: Table | None
    rows_not_played: list[str]
    drift: Table | None


def evidence_for(weights: Weights, sections: list[Section], folders: list[Path]) -> Evidence:
    """Says which command would fill each gap."""
    digest, base_digest = weights.digest(), model_digest(weights.base)
    labels = {digest: THIS_ADAPTER} | ({base_digest: BASE_MODEL} if base_digest else {})
    found = [
        (name, replace(section, rows=[replace(row, label=labels[str(row.weights)]) for row in section.rows]))
        for name, section in stored_rows(folders, lambda record: record.weights in labels)
    ]
    played = {name for name, section in found if any(row.weights == digest for row in section.rows)}
    drifts = stored_drift(weights)
    evidence = Evidence(
        sections,
        has_base_row=any(labels.get(str(row.weights)) == BASE_MODEL for each in sections for row in each.rows),
        transfer=transfer_table(found) if played else None,
        rows_not_played=[name for name in rows() if name not in played],
        drift=drift_table(drifts) if drifts else None,
    )
    adapter, base, folder = (shlex.quote(str(each)) for each in (weights.adapter, weights.base, folders[0]))
    if not evidence.has_base_row:
        say(f"The card will have no row for the base model. Add {base} to the policies of your `lost-update eval`.")
    if not played:
        say(f"The card will say nothing of other tools or files. Run: lost-update transfer {adapter} --out {folder}")
    if not drifts:
        say(f"The card will give no drift. Run: lost-update drift {adapter} --save")
    return evidence
