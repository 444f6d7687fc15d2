"""What the report's viewer shows. Transcripts are compressed in chunks, and it unpacks only those that are read."""

import base64
import gzip
import json
from typing import Any, NamedTuple

from lost_update_env.state.content import Refusal, parse_content

from ..results.records import Record
from ..results.summary import Section
from .glossary import OUTCOME_ENTRIES, script_entry, task_entry
from .rounding import number
from .timeline import Event, failed_check, instruction, timeline

CHUNK = 100

LabelledText = tuple[str, str]
"""The name of an argument or of a part of a result, and its text."""


class ViewerData(NamedTuple):
    listing: str
    chunks: list[str]


def viewer_data(sections: list[Section]) -> ViewerData:
    played = [
        (place, row, record) for place, each in enumerate(sections, 1) for row in each.rows for record in row.records
    ]
    index = {
        "chunkSize": CHUNK,
        "settings": [section.conditions.title for section in sections],
        "tasks": {tier: task_entry(tier)._asdict() for tier in dict.fromkeys(record.tier for _, _, record in played)},
        "outcomes": {outcome: entry.meaning for outcome, entry in OUTCOME_ENTRIES.items()},
        "episodes": [
            [place, row.label, r.tier, r.seed, r.trial, r.outcome, number(r.reward), r.lost_update, bool(row.script)]
            for place, row, r in played
        ],
    }
    transcripts = [_transcript(record, row.script, sections[place - 1]) for place, row, record in played]
    return ViewerData(_packed(index), [_packed(transcripts[i : i + CHUNK]) for i in range(0, len(played), CHUNK)])


def _transcript(record: Record, script: str | None, section: Section) -> dict[str, Any]:
    return {
        "instruction": instruction(record),
        "script": script and script_entry(script, record.tier, section.conditions.options.style),
        "events": list(map(_event, timeline(record))),
        "ending": record.error or failed_check(record) or ("A token limit cut it off." if record.truncated else ""),
    }


def _event(event: Event) -> dict[str, Any]:
    shown = {"author": event.author, "text": event.text, "diff": event.diff, "harm": event.clobber}
    if event.call is None:
        return shown
    arguments, result = _fields(event.call["arguments"]), _fields(event.result) if event.result else []
    return shown | {"text": str(event.call["name"]), "arguments": arguments, "result": result}


def _fields(value: Any) -> list[LabelledText]:
    fields = _object_in(value)
    return [("", _as_read(value))] if fields is None else [(name, _as_read(item)) for name, item in fields.items()]


def _as_read(value: Any) -> str:
    """A text without its escapes, and a JSON document on several lines."""
    is_laid_out = isinstance(value, str) and "\n" in value
    if not is_laid_out and (document := _object_in(value)):
        return json.dumps(document, ensure_ascii=False, indent=2)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _object_in(value: Any) -> dict[str, Any] | None:
    if not isinstance(value, str) or not value.startswith("{"):
        return value if isinstance(value, dict) else None
    try:
        return parse_content(value)
    except Refusal:
        return None


def _packed(value: Any) -> str:
    return base64.b64encode(gzip.compress(json.dumps(value, separators=(",", ":")).encode(), 6, mtime=0)).decode()
