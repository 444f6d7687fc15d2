"""A dialect's `api`: tools with their own JSON Schemas, and what each kind of call to them does."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..calls import ANSWER, Call
from ..state.content import decode
from .patches import adding_patch, replacing_patch
from .templates import filled, roles_in

TOKENS = frozenset({"token", "number", "number+1"})
CONTENTS = frozenset({"content", "object", "base64", "numbered"})
EDITING = ("edit", "insert", "patch")
FILLER = "Make the requested change"
"""What a script writes for `$any`."""


@dataclass(frozen=True, eq=False)
class Operation:
    """docs/real-tools.md describes the fields. `call`, `result`, `conflict` and `stale` are templates."""

    tool: str
    action: str
    call: dict[str, Any]
    result: Any
    conflict: Any = None
    stale: Any = None
    match: str = "unique"
    needs: str | None = None

    @cached_property
    def takes(self) -> frozenset[str]:
        return roles_of(self.call)

    @cached_property
    def shows(self) -> frozenset[str]:
        return roles_of(self.result)

    @property
    def is_conditional(self) -> bool:
        return bool(self.takes & TOKENS) or self.needs == "fresh_read"


@dataclass(frozen=True, eq=False)
class ApiTool:
    name: str
    description: str
    schema: dict[str, Any]
    operations: tuple[Operation, ...]
    """A call does the first that fits it. A tool with none is of no use."""
    schema_key: str = "inputSchema"
    """As its file has it, for an error's line."""


@dataclass(frozen=True, eq=False)
class Api:
    tools: tuple[ApiTool, ...]

    def operations(self, *actions: str) -> Iterator[Operation]:
        return (each for tool in self.tools for each in tool.operations if not actions or each.action in actions)

    @cached_property
    def roles(self) -> frozenset[str]:
        return frozenset().union(*(each.takes | each.shows | roles_of(each.conflict) for each in self.operations()))

    @cached_property
    def for_scripts(self) -> dict[str, Operation]:
        """By the default tool's name, the operation that stands for it."""
        writes, patches = list(self.operations("write")), list(self.operations("patch"))
        has_token = any(each.takes & TOKENS for each in writes)
        reads = [
            each for each in self.operations("read") if each.shows & CONTENTS and (each.shows & TOKENS or not has_token)
        ]
        plain = [each for each in writes if not each.is_conditional]
        choices = {
            "read": reads,
            "stat": [each for each in self.operations("read") if each.shows & TOKENS and not each.shows & CONTENTS]
            + reads,
            "update": [each for each in writes if each.is_conditional],
            "write": plain + patches + [each for each in writes if not each.takes & TOKENS],
            "edit": [*self.operations("edit"), *patches],
            **{action: list(self.operations(action)) for action in ("create", "delete", "submit")},
        }
        return {name: found[0] for name, found in choices.items() if found}

    def call(self, call: Call) -> Call | None:
        """A script's call. None if no tool can make it."""
        if (operation := self.for_scripts.get(call.name)) is None:
            return ANSWER if call.name == "submit" else None
        given = call.arguments
        values = {
            "any": FILLER,
            "address": given.get("uri"),
            "echo": given.get("uri"),
            "old": given.get("old_text"),
            "new": given.get("new_text"),
        }
        values |= token_values(str(given.get("expected_revision", "")))
        if "content" in given:
            values |= content_values(given["content"], operation.takes)
        if operation.action == "patch":
            is_edit = call.name == "edit"
            values["patch"] = replacing_patch(*given.values()) if is_edit else adding_patch(*given.values())
        return Call(operation.tool, filled(operation.call, values))


def roles_of(template: Any) -> frozenset[str]:
    return frozenset(role for _, role in roles_in(template))


def token_values(revision: str) -> dict[str, Any]:
    number = int(revision) if revision.isdecimal() else 0
    return {"token": revision, "number": number, "number+1": number + 1}


def content_values(text: str, roles: frozenset[str], first_line: int = 1) -> dict[str, Any]:
    values: dict[str, Any] = {"content": text}
    if "numbered" in roles:
        lines = enumerate(text.removesuffix("\n").split("\n"), first_line)
        values["numbered"] = "".join(f"{number}\t{line}\n" for number, line in lines)
    if "base64" in roles:
        values["base64"] = b64encode(text.encode(errors="replace")).decode()
    if "object" in roles:
        try:
            values["object"] = decode(text)
        except (ValueError, RecursionError):  # an edit has broken it
            values["object"] = text
    return values
