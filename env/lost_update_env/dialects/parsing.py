"""From the data of a dialect file to a `Dialect`, with every check that needs no tool set."""

import keyword
import re
from collections.abc import Callable, Iterable
from typing import Any

from ..calls import Result
from ..plain_data import Invalid, Place, mapping_at, text_at
from ..plain_yaml import AS_IN_A_SCHEMA, AS_IN_JSON, meant
from ..state.store import NUMBERS, TOKEN_FORMS
from .api import EDITING, Api
from .api_parsing import MOST_TOOLS, parse_api, parse_result
from .dialect import Dialect, Wording

STYLES = ("replace", "edit")
OPTIONAL_TOOLS = ("stat", "create", "delete", "write")
RESULT_KEYS = ("content", "revision", "current_revision", "changed_fields", "size", "page", "pages")
_OWN_RESULT_KEYS = ("ok", "steps_left", "episode_over", "status", "error", "message", "done")
_TOOL_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_SCHEMA_MARKERS = re.compile(r"Args:|Returns:|Raises:|\(choices:", re.IGNORECASE)


def parse_dialect(data: object) -> Dialect:
    """Raises `Invalid`."""
    given = mapping_at((), {} if data is None else data, _FIELDS)
    fields = {key: _FIELDS[key]((key,), value) for key, value in given.items() if value is not None}
    if "api" in fields:
        return _with_api(fields)
    if alone := fields.keys() & {"about", "error"}:
        raise Invalid((min(alone),), f"{min(alone)} goes with `api`")
    if fields.get("style") == "edit":
        if "token_in" in fields:
            raise Invalid(("token_in",), "the edit style has no token")
        if "update" in (tools := fields.get("tools", {})):
            if "edit" in tools:
                raise Invalid(("tools", "update"), "in the edit style, update and edit are the same tool")
            tools["edit"] = tools.pop("update")
            tools["edit"] = tools["edit"]._replace(name="edit") if tools["edit"].name == "update" else tools["edit"]
    dialect = Dialect(**fields)
    if dialect.token_in and dialect.token in NUMBERS:
        raise Invalid(("token",), "a token in the content is text: choose another form")
    shown = [dialect.result_key(key) for key in RESULT_KEYS]
    for part in ("conflict", "success"):
        reserved = {"steps_left", "episode_over", "done", "ok" if part == "success" else "", *shown}
        if taken := reserved.intersection(fields.get(part, ())):
            raise Invalid((part, min(taken)), f"{min(taken)} is a key of results already")
    if dialect.conflict and ({"ok": False} | dialect.conflict) == {"ok": True} | dialect.success:
        raise Invalid(("conflict",), "a conflict must look different from a success")
    return dialect


def _with_api(fields: dict[str, Any]) -> Dialect:
    if clash := fields.keys() - {"api", "about", "error", "system_prompt", "token", "uri"}:
        raise Invalid((min(clash),), f"{min(clash)} renames the game's own tools, so it cannot go with `api`")
    api: Api = fields["api"]
    forms = ("counter",) if "number+1" in api.roles else NUMBERS if "number" in api.roles else ()
    if forms and fields.setdefault("token", "counter") not in forms:
        raise Invalid(("token",), f"these tools take a number, so token must be {' or '.join(forms)}")
    fields.setdefault("uri", "{name}")
    return Dialect(**fields, style="edit" if any(api.operations(*EDITING)) else "replace")


def _one_of(allowed: Iterable[str]) -> Callable[[Place, object], str]:
    def parse(place: Place, value: object) -> str:
        if str(value).lower() not in allowed:
            raise Invalid(place, f"unknown {place[-1]} {value!r}: choose from {', '.join(allowed)}")
        return str(value).lower()

    return parse


def _description(place: Place, value: object) -> str | None:
    if value is None:
        return None
    text = " ".join(text_at(place, value, 2000).split())
    if marker := _SCHEMA_MARKERS.search(text):
        raise Invalid(place, f"a description cannot hold {marker[0]!r}, at which transformers would cut it")
    return text


def _argument(place: Place, value: object) -> Wording:
    given = mapping_at(place, value, ("name", "description")) if isinstance(value, dict) else {"name": value}
    name = text_at(place, given.get("name", place[-1]), 64)
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name) or name in ("self", "cls"):
        raise Invalid(place, f"an argument cannot be called {name!r}: it must be a name that Python takes")
    return Wording(name, _description((*place, "description"), given.get("description")))


def _tool(place: Place, value: object) -> Wording:
    given = mapping_at(
        place, {"name": value} if isinstance(value, str) else value, ("name", "description", "arguments")
    )
    name = text_at((*place, "name"), given.get("name", place[-1]), 64)
    if not _TOOL_NAME.fullmatch(name):
        raise Invalid((*place, "name"), f"a tool cannot be called {name!r}: use letters, digits, _ and -")
    arguments = mapping_at((*place, "arguments"), given.get("arguments") or {})
    if len(arguments) > 8:
        raise Invalid((*place, "arguments"), "a tool may have 8 arguments")
    return Wording(
        name,
        _description((*place, "description"), given.get("description")),
        {key: _argument((*place, "arguments", key), each) for key, each in arguments.items()},
    )


def _tools(place: Place, value: object) -> dict[str, Wording | None]:
    tools = {key.lower(): each for key, each in _few(place, value).items()}
    for key, each in tools.items():
        if each is None and key not in OPTIONAL_TOOLS:
            raise Invalid((*place, key), f"only {', '.join(OPTIONAL_TOOLS)} can be left out")
    return {key: None if each is None else _tool((*place, key), each) for key, each in tools.items()}


def _other_tools(place: Place, value: object) -> tuple[Wording, ...]:
    return tuple(_tool((*place, key), each or {}) for key, each in _few(place, value).items())


def _few(place: Place, value: object) -> dict[str, Any]:
    if len(found := mapping_at(place, value)) > MOST_TOOLS:
        raise Invalid(place, f"{place[-1]} may have {MOST_TOOLS} entries")
    return found


def _results(place: Place, value: object) -> dict[str, str]:
    names = {key: _key((*place, key), name) for key, name in mapping_at(place, value, RESULT_KEYS).items()}
    for key, name in names.items():
        # A conflict may call the current token what a read calls it.
        others = {
            names.get(other, other)
            for other in RESULT_KEYS
            if {other, key} != {"revision", "current_revision"} and other != key
        }
        if name in _OWN_RESULT_KEYS or name in others:
            raise Invalid((*place, key), f"{name} is a key of results already")
    return names


def _key(place: Place, value: object) -> str:
    return text_at(place, value, 64)


def _result(place: Place, value: object) -> Result:
    result = {key: _part((*place, key), each) for key, each in _few(place, meant(value, AS_IN_JSON)).items()}
    if not isinstance(result.get("ok", False), bool):
        raise Invalid((*place, "ok"), "ok must be true or false")
    return result


def _part(place: Place, value: object) -> object:
    if isinstance(value, dict):
        return _result(place, value)
    return value if value is None or isinstance(value, int) else text_at(place, value, 500, least=0)


def _uri(place: Place, value: object) -> str:
    if not re.fullmatch(r"[^\s{}<]*\{name\}[^\s{}<]*", template := text_at(place, value, 200)):
        raise Invalid(place, "uri must hold {name} once, and no space")
    return template


_FIELDS: dict[str, Callable[[Place, object], Any]] = {
    "system_prompt": lambda place, value: text_at(place, value, 20_000).strip(),
    "style": _one_of(STYLES),
    "tools": _tools,
    "other_tools": _other_tools,
    "results": _results,
    "conflict": _result,
    "success": _result,
    "token": _one_of(TOKEN_FORMS),
    "token_in": _key,
    "uri": _uri,
    "api": lambda place, value: parse_api(place, meant(value, AS_IN_A_SCHEMA)),
    "about": lambda place, value: " ".join(text_at(place, value, 2000).split()),
    "error": lambda place, value: parse_result(place, meant(value, AS_IN_A_SCHEMA), "error"),
}
