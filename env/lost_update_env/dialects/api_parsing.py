"""From the `api` of a dialect file to an `Api`. What cannot be expressed, or never be won, is refused."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..calls import Call
from ..plain_data import Invalid, Place, mapping_at, text_at
from ..schemas import SchemaCheck, without_rules
from ..state.leaves import lookup
from .api import CONTENTS, EDITING, TOKENS, Api, ApiTool, Operation
from .replacing import MATCHES
from .templates import OPTIONAL, REST, Match, constants_in, parts_of, roles_in, whole_role

MOST_TOOLS = 40
_WRITTEN = CONTENTS - {"numbered"}
_ADDRESS = {"address"}
ACTIONS: dict[str, tuple[list[set[str] | frozenset[str]], set[str]]] = {
    "read": ([_ADDRESS], {"head", "tail", "from", "to"}),
    "write": ([_ADDRESS, _WRITTEN], {*TOKENS, "dry_run"}),
    "create": ([_ADDRESS, _WRITTEN], set()),
    "delete": ([_ADDRESS], set(TOKENS)),
    "edit": ([_ADDRESS, {"old"}, {"new"}], {"all", "dry_run"}),
    "insert": ([_ADDRESS, {"new"}], {"line", "dry_run"}),
    "patch": ([{"patch"}], set()),
    "submit": ([], set()),
}
"""The roles of which a call needs one each, and those that it may have."""
_ANYWHERE = {"address", "decoy", "size", "token", "number"}
_SHOWN = {
    "read": _ANYWHERE | CONTENTS,
    "result": _ANYWHERE | {"diff"},
    "conflict": _ANYWHERE | CONTENTS | {"sent", "old"},
    "error": {"status", "message"},
}
_SETTINGS = {"match": MATCHES, "needs": ("read", "fresh_read")}
_TOOL_NAME = re.compile(r"[A-Za-z_][\w.-]{0,63}", re.ASCII)
_PREDICATE = re.compile(r"expression$|^(sql|query|where|statement)$", re.IGNORECASE)
_SAMPLE = {"uri": "a", "content": '{"a":1}', "expected_revision": "7", "old_text": "a\n", "new_text": "b\n"}


def parse_api(place: Place, value: object) -> Api:
    if len(given := mapping_at(place, value)) > MOST_TOOLS:
        raise Invalid(place, f"api may have {MOST_TOOLS} tools")
    api = Api(tuple(_tool((*place, name), name, each) for name, each in sorted(given.items())))
    found = api.for_scripts
    if "read" not in found:
        shown = "both $content and $token" if any(api.operations("read")) and api.roles & TOKENS else "$content"
        raise Invalid(place, f"no tool reads the document: one needs `does` with a `read` whose result shows {shown}")
    if (edits := next(api.operations(*EDITING), None)) and api.roles & TOKENS:
        raise Invalid((*place, edits.tool), "a token beside text edits cannot be expressed: leave out one of the two")
    if ("edit" if edits else "update") not in found:
        raise Invalid(
            place, "no play can be safe: that takes an `edit`, or a `write` with $token or `needs: fresh_read`"
        )
    return api


def refuse_predicate(place: Place, name: object) -> None:
    if _PREDICATE.search(str(name)):
        raise Invalid(place, f"{name} takes a predicate that the caller writes, which cannot be expressed")


def check_api(api: Api, told: str) -> None:
    """The slow checks, which only a user's file needs. `told` is what the prompt says."""
    told += json.dumps([[tool.description, tool.schema] for tool in api.tools], ensure_ascii=False)
    told += json.dumps([each.result for each in api.operations("read")], ensure_ascii=False)
    for tool in api.tools:
        place: Place = ("api", tool.name, tool.schema_key)
        if fault := SchemaCheck(tool.schema).fault():
            raise Invalid((*place, *fault[0]), f"this is no JSON Schema: {fault[1]}")
        for where, target in _references(tool.schema, place):
            if not _leads_somewhere(tool.schema, target):
                raise Invalid(where, "a $ref must lead to a part of the same schema, as #/$defs/NAME does")
        for number, operation in enumerate(tool.operations):
            _check_operation(("api", tool.name, "does", number, operation.action), operation, tool, told)
    for name, operation in api.for_scripts.items():
        keys = {"edit": ("uri", "old_text", "new_text"), "write": ("uri", "content")}.get(name, _SAMPLE)
        call = api.call(Call(name, {key: _SAMPLE[key] for key in keys}))
        [tool] = (each for each in api.tools if each.name == operation.tool)
        place = ("api", tool.name, "does", tool.operations.index(operation), operation.action)
        assert call
        if (misfit := SchemaCheck(without_rules(tool.schema, _is_text_rule)).misfit(call.arguments)) is not None:
            hint = (
                "Give each required argument a value or $any, since scripts leave out optional roles. "
                "An address is text. For a token that is an integer, write $number"
            )
            raise Invalid(place, f"such a call does not pass the schema ({misfit}). {hint}")
        if next(each for each in tool.operations if Match(each.call, call.arguments)) is not operation:
            raise Invalid(place, "an earlier entry of `does` takes every such call: put this one ahead of it")


def _references(schema: Any, place: Place) -> Iterator[tuple[Place, str]]:
    for key, part in parts_of(schema):
        if key == "$ref" and isinstance(part, str):
            yield place, part
        yield from _references(part, (*place, key))


def _leads_somewhere(schema: Any, target: str) -> bool:
    for step in target.split("/")[1:]:
        schema = next((part for key, part in parts_of(schema) if str(key) == step), None)
    return target.partition("/")[0] == "#" and isinstance(schema, dict) and "$ref" not in schema


def _is_text_rule(key: str, value: Any) -> bool:
    """A sample cannot fit those. A script whose call breaks one says so."""
    return key in ("pattern", "minLength", "maxLength") and not isinstance(value, dict)


def _check_operation(place: Place, operation: Operation, tool: ApiTool, told: str) -> None:
    known = tool.schema.get("properties")
    for name in operation.call:
        if known is not None and name not in (*known, REST):
            raise Invalid((*place, name), f"{tool.name} has no argument {name}: it has {', '.join(known) or 'none'}")
    for where, constant in constants_in(operation.call, place):
        if constant is None:
            raise Invalid(where, f"{where[-1]} needs a $role or a value, or else leave it out")
        if isinstance(constant, str) and constant not in told and json.dumps(constant)[1:-1] not in told:
            raise Invalid(where, f"nothing tells the model to send {constant!r}: say so under `about`")


def _tool(place: Place, name: str, value: object) -> ApiTool:
    if not _TOOL_NAME.fullmatch(name):
        raise Invalid(place, f"a tool cannot be called {name!r}: use letters, digits, _, . and -")
    given = mapping_at(place, value, ("description", "inputschema", "input_schema", "parameters", "does"))
    key = next((each for each in ("input_schema", "parameters") if each in given), "inputschema")
    if not isinstance(schema := given.get(key), dict) or not isinstance(schema.get("properties", {}), dict):
        raise Invalid(place, f"{name} needs an inputSchema: the JSON Schema of its arguments")
    does = given.get("does") or []
    entries = enumerate(does if isinstance(does, list) else [does])
    operations = tuple(_operation((*place, "does", number), name, each) for number, each in entries)
    description = text_at((*place, "description"), given.get("description") or "", 4000, least=0)
    return ApiTool(name, description.strip(), schema, operations, key)


def _operation(place: Place, tool: str, value: object) -> Operation:
    given = mapping_at(place, value, (*ACTIONS, "result", "conflict", "stale", *_SETTINGS))
    if len(actions := [key for key in given if key in ACTIONS]) != 1:
        raise Invalid(place, f"each entry of `does` has one of {', '.join(ACTIONS)}")
    [action] = actions
    call = _call((*place, action), action, given[action] or {})
    settings = {key: given[key] for key in _SETTINGS if key in given}
    for key, chosen in settings.items():
        if action not in (("edit",) if key == "match" else ("write", "edit", "insert")):
            raise Invalid((*place, key), f"{key} has no meaning for {action}")
        if chosen not in _SETTINGS[key]:
            raise Invalid(
                (*place, key), f"{key} cannot be {chosen!r}: only {', '.join(_SETTINGS[key])} can be expressed"
            )
    kinds = {"result": "read" if action == "read" else "result", "conflict": "conflict", "stale": "result"}
    results: dict[str, Any] = {
        key: parse_result((*place, key), given[key], kind) for key, kind in kinds.items() if key in given
    }
    return Operation(
        tool, action, call, **{"result": "$content" if action == "read" else "Done."} | results, **settings
    )


def _call(place: Place, action: str, value: object) -> dict[str, Any]:
    needed, further = ACTIONS[action]
    allowed = {"any", "echo", *further}.union(*needed)
    found = list(roles_in(call := mapping_at(place, value), place))
    for where, role in found:
        part = lookup(call, where[len(place) :])
        if role not in allowed:
            raise Invalid(where, f"${role} has no meaning in a call to {action}: choose from {_listed(allowed)}")
        if not whole_role(part) and (role not in ("address", "token") or sum(at == where for at, _ in found) > 1):
            raise Invalid(
                where, "a text of a call can hold only $address or $token, so a statement cannot be expressed"
            )
        if (where[-1] == REST) and role != "object":
            raise Invalid(where, f"{REST} stands for the fields of $object")
    for where, part in (*found, *constants_in(call, place)) if action != "read" else ():
        refuse_predicate(where, where[-1])
        if isinstance(part, str) and (typo := re.fullmatch(r"\$[A-Z]\w*", part)):
            raise Invalid(where, f"{typo[0]} is no role: write {typo[0].lower()}")
    roles = [role for _, role in found if role not in OPTIONAL]
    for group in (*needed, TOKENS):
        count = sum(role in group for role in roles)
        if (count > 1 and group is not _ADDRESS) or (not count and group is not TOKENS):
            raise Invalid(place, f"a call to {action} must hold {_listed(group, ' or ')} once")
    return call


def parse_result(place: Place, value: object, kind: str) -> object:
    for where, role in roles_in(value, place):
        if role not in _SHOWN[kind]:
            raise Invalid(where, f"${role} has no meaning here: choose from {_listed(_SHOWN[kind])}, or write $$ for $")
    return value


def _listed(roles: set[str] | frozenset[str], between: str = ", ") -> str:
    return between.join(f"${role}" for role in sorted(roles))
