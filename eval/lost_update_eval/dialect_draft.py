"""A dialect file for a user's own tools, with their roles left to fill in."""

import json
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml

from lost_update_env.dialects.api_parsing import MOST_TOOLS
from lost_update_env.errors import BadInput, suggestion
from lost_update_env.plain_yaml import MAX_FILE_BYTES

Tools = dict[str, dict[str, Any]]
"""By name, as MCP's `tools/list` gives each."""

HEADER = """\
# For each tool that touches the document, take the # off its `does`, and fill that in. docs/real-tools.md has the rest.
#   ACTION     read, write, create, delete, edit, insert, patch or submit
#   arguments  $address, $content, $token, $old and $new mark the roles. Put a fixed value or $any for any other
#              that is required, and remove the rest
#   result     what the tool answers. That of a read shows $content, and $token if a write takes one
# A tool with no `does` is offered, and fails. Try the file with: lost-update play oracle --dialect FILE

# about: The bucket is team-data.    # tells the model the fixed values
api:
"""


def tools_in(file: Path, chosen: list[str] | None) -> Tools:
    """From JSON: a list of OpenAI's, Anthropic's or MCP's tools, or a request or an answer that holds one."""
    try:
        if file.stat().st_size > 16 * MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {16 * MAX_FILE_BYTES:,} bytes")
        data = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot read {file}: {error}") from None
    for key in ("result", "tools"):
        data = data.get(key, data) if isinstance(data, dict) else data
    found: Tools = {}
    for entry in data if isinstance(data, list) else [data]:
        tool = entry.get("function", entry) if isinstance(entry, dict) else entry
        if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
            continue  # a provider's own tool, such as a web search
        schema = tool.get("inputSchema") or tool.get("input_schema") or tool.get("parameters")
        found[tool["name"]] = tool | {"inputSchema": schema or {"type": "object", "properties": {}}}
    if not found:
        raise BadInput(f"{file} holds no tool with a name and a schema")
    if unknown := [name for name in chosen or () if name not in found]:
        raise BadInput(f"{file} has no tool {unknown[0]}.{suggestion(unknown[0], found)}")
    return {name: tool for name, tool in found.items() if not chosen or name in chosen}


def draft(tools: Tools) -> str:
    if not 0 < len(tools) <= MOST_TOOLS:
        raise BadInput(f"a dialect has 1 to {MOST_TOOLS} tools, and these are {len(tools)}: choose some with --tools")
    parts = [HEADER]
    for name, tool in tools.items():
        own = {name: {"description": str(tool.get("description") or ""), "inputSchema": tool["inputSchema"]}}
        does = _dumped({"does": [{"ACTION": _blank(tool["inputSchema"]) or {}, "result": None}]})
        parts += [indent(_dumped(own), "  "), indent(does, "    # ")]
    return "".join(parts)


def _blank(schema: Any) -> Any:
    """The arguments, in their shape."""
    match schema:
        case {"properties": dict(properties)}:
            return {name: _blank(each) for name, each in properties.items()}
        case {"items": items}:
            return [_blank(items)]
    return None


def _dumped(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, width=110, allow_unicode=True)
