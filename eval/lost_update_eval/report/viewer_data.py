"""What the report's viewer shows. Transcripts are compressed in chunks, and it unpacks only those that are read."""

import base64
import gzip
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from lost_update_env.core.registry import in_order
from lost_update_env.state.content import Refusal, parse_content

from ..results.mistakes import Mistake
from ..results.records import Record
from ..results.summary import Section
from .causes import CAUSES
from .glossary import OUTCOME_MEANINGS, script_entry, task_entry
from .overview import group_of, setting_names
from .rounding import number
from .timeline import Event, failed_check, instruction, marked_event, mistake_note, timeline

CHUNK = 100

LabelledText = tuple[str, str]
"""The name of an argument or of a part of a result, and its text."""


class ViewerData(NamedTuple):
    listing: str
    chunks: list[str]


def viewer_data(sections: list[Section], is_shown: Callable[[Record], bool]) -> ViewerData | None:
    played = [
        (place, row, record, row.mistakes.get(record.key))
        for place, section in enumerate(sections, 1)
        for row in section.rows
        for record in filter(is_shown, row.records)
    ]
    if not played:
        return None
    tasks = in_order(record.tier for _, _, record, _ in played)
    index = {
        "chunkSize": CHUNK,
        "settings": list(zip(setting_names(sections), (each.conditions.title for each in sections), strict=True)),
        "tasks": {task: task_entry(task)._asdict() | {"group": group_of(task)} for task in tasks},
        "outcomes": OUTCOME_MEANINGS,
        "causes": {key: cause.name for key, cause in CAUSES.items()},
        "episodes": [
            [place, row.label, *r.key, r.outcome, number(r.reward), r.lost_update, bool(row.script), m and m.cause]
            for place, row, r, m in played
        ],
    }
    transcripts = [_transcript(record, mistake, row.script) for _, row, record, mistake in played]
    return ViewerData(_packed(index), [_packed(transcripts[i : i + CHUNK]) for i in range(0, len(played), CHUNK)])


def _transcript(record: Record, mistake: Mistake | None, script: str | None) -> dict[str, Any]:
    events = timeline(record)
    shown = list(map(_event, events))
    if (place := marked_event(events, mistake)) is not None:
        shown[place]["marked"] = True
        if mistake and (call := mistake.expected):
            shown[place] |= {"mistake": mistake_note(mistake), "expert": [call.name, _fields(call.arguments)]}
    return {
        "instruction": instruction(record),
        "script": script and script_entry(script, record.tier, record.conditions.options.style),
        "events": shown,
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
