"""The dialects that come with the game, in the form of a dialect file."""

from functools import cache
from pathlib import Path
from typing import Any

from ..plain_yaml import yaml_data
from .dialect import Dialect
from .parsing import parse_dialect


def _conditional_tools(token: str, argument: str, help: str = "Revision.") -> dict[str, Any]:
    arguments = {"expected_revision": {"name": argument, "description": help}}
    return {
        "update": {"description": f"Replace a document if its {token} matches.", "arguments": arguments},
        "delete": {"description": f"Remove a document if its {token} matches.", "arguments": arguments},
    }


DEFINITIONS: dict[str, dict[str, Any]] = {
    "default": {},
    "http": {
        "tools": _conditional_tools("etag", "if_match", "Etag."),
        "results": {"revision": "etag"},
        "conflict": {"status": 412, "error": "precondition_failed"},
    },
    "kubernetes": {
        "tools": {"delete": _conditional_tools("resourceVersion", "resourceVersion")["delete"]},
        "results": {"revision": "resourceVersion"},
        "conflict": {"status": 409, "error": "Conflict"},
        "token_in": "metadata",
    },
    "etcd": {
        "tools": _conditional_tools("mod_revision", "mod_revision"),
        "results": {"revision": "mod_revision"},
        "conflict": {"ok": True, "succeeded": False},
        "success": {"succeeded": True},
    },
    "mcp": {
        "tools": _conditional_tools("revision", "ifMatch"),
        "results": {"current_revision": "currentRevision"},
        "conflict": {"code": -32010, "reason": "revisionMismatch"},
    },
    "edit": {"style": "edit"},
}
DIALECTS: dict[str, Dialect] = {name: parse_dialect(data) for name, data in DEFINITIONS.items()}
DEFAULT = DIALECTS["default"]
REAL = {path.stem: path for path in sorted(Path(__file__).with_name("real").glob("*.yaml"))}
"""The files of those that follow a real tool."""
SHAPED = {"random-api": "replace", "random-api-edit": "edit"}
RANDOM = {"random": "replace", "random-edit": "edit"} | SHAPED
"""These draw a dialect from each episode's seed, in this style."""


@cache
def shipped_dialect(name: str) -> Dialect | None:
    if name not in REAL:
        return DIALECTS.get(name)
    with yaml_data(REAL[name], name) as data:
        return parse_dialect(data)
