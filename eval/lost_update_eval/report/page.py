"""The HTML report. Transcripts are compressed in chunks, and the page unpacks only the one that is being read."""

import base64
import gzip
import hashlib
import json
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..results.summary import Section
from ..terminal import printable
from .curves import Curve
from .plots import SMOOTHING, curve_plot, tier_plot
from .tables import section_tables
from .timeline import instruction, timeline

CHUNK = 100


def render_page(sections: list[Section], curves: list[Curve], transcripts: bool) -> str:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    templates.filters["printable"] = printable
    episodes = [
        (row.label if len(sections) == 1 else f"{row.label} ({section.conditions})", record)
        for section in sections
        for row in section.rows
        for record in row.records
        if transcripts
    ]
    index = [[printable(label), r.tier, r.outcome, r.seed, r.trial, r.reward] for label, r in episodes]
    chunks = [
        _packed(
            [[instruction(record), timeline(record), record.error] for _, record in episodes[start : start + CHUNK]]
        )
        for start in range(0, len(episodes), CHUNK)
    ]
    script = templates.get_template("viewer.js").render()
    return templates.get_template("page.html").render(
        sections=[(section, section_tables(section), tier_plot(section)) for section in sections],
        curves=[(curve, curve_plot(curve)) for curve in curves],
        smoothing=SMOOTHING,
        index=_packed(index),
        chunks=chunks,
        chunk_size=CHUNK,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _packed(value: Any) -> str:
    return base64.b64encode(gzip.compress(json.dumps(value, separators=(",", ":")).encode(), 6, mtime=0)).decode()
