"""Between `Tool`s and methods with type hints and a docstring, which people write and stock TRL reads."""

import inspect
import json
import re
from collections.abc import Callable
from functools import cache
from inspect import Parameter
from types import GenericAlias, NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from .tool import JSON_TYPES, Schema, Tool, object_schema

Method = Callable[..., str]

_TYPES = {kind: names[0] for kind, names in JSON_TYPES.items()}
_SECTION = re.compile(r"(Args|Returns|Raises):")
_ARGUMENT = re.compile(r"^\s*(\w+)(?: \(.*?\))?:", re.MULTILINE)
_CHOICES = re.compile(r"\(choices:\s*(.*?)\)\s*$", re.IGNORECASE)


def tool_methods(kind: type) -> dict[str, Method]:
    """Chosen and ordered as TRL does it."""
    methods = inspect.getmembers(kind, inspect.isfunction)
    return {name: method for name, method in methods if name[0] != "_" and name not in ("reset", "get_reward")}


@cache
def from_method(name: str, method: Method) -> Tool:
    """With the schema that transformers would give it, which is slow to import."""
    description, *rest = _SECTION.split(inspect.getdoc(method) or "")
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    _, *listed = _ARGUMENT.split(sections.get("Args", ""))
    meanings = {argument: " ".join(text.split()) for argument, text in zip(listed[::2], listed[1::2], strict=True)}
    hints, (_, *parameters) = get_type_hints(method), inspect.signature(method).parameters.values()
    properties = {each.name: _described(hints.get(each.name, Any), meanings.get(each.name, "")) for each in parameters}
    required = [each.name for each in parameters if each.default is each.empty]
    returns = _schema(hints.get("return", str))
    return Tool(
        name,
        description.strip(),
        object_schema(properties, required),
        lambda env, arguments: method(env, **arguments),
        returns | ({"description": sections["Returns"].strip()} if "Returns" in sections else {}),
        {each.name: each.default for each in parameters if each.name not in required},
    )


def as_method(tool: Tool) -> Method:
    """Like any function, it raises TypeError for wrong arguments. A third party's tool takes keywords alone."""
    hints = {name: _hint(schema) for name, schema in tool.arguments.items()} if tool.checked else {}
    required, parameters = tool.parameters.get("required", ()), [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
    for name, hint in hints.items():
        last, default = parameters[-1], Parameter.empty if name in required else tool.defaults.get(name)
        kind = Parameter.KEYWORD_ONLY if name in required and last.default is not Parameter.empty else last.kind
        parameters.append(Parameter(name, kind, default=default, annotation=hint))
    parameters += [] if tool.checked else [Parameter("arguments", Parameter.VAR_KEYWORD)]

    def method(self: Any, /, *values: Any, **named: Any) -> str:
        given = dict(zip(hints, values, strict=False))
        if len(values) > len(hints) or given.keys() & named.keys():
            raise TypeError(f"{tool.name}() takes {len(hints)} arguments, each once")
        if misfit := tool.misfit(given | named):
            raise TypeError(f"{tool.name}() cannot be called so, as {misfit}")
        return tool.run(self, given | named)

    lines = [f"    {name}: {schema.get('description', '')}\n" for name, schema in tool.arguments.items()]
    method.__doc__ = "".join([tool.description, "\n\nArgs:\n" if lines else "", *lines])
    method.__name__, method.__annotations__ = tool.name, hints | {"return": str}
    method.__signature__ = inspect.Signature(parameters, return_annotation=str)  # type: ignore[attr-defined]
    return without_class_name(tool.name, method)


def without_class_name(name: str, method: Any) -> Method:
    """Python's message for wrong arguments quotes a method's module and class, and stock TRL shows that to a model."""
    method.__qualname__, method.__module__ = name, None
    return method  # type: ignore[no-any-return]


def _described(hint: Any, meaning: str) -> Schema:
    if choices := _CHOICES.search(meaning):
        return _schema(hint) | {"enum": json.loads(choices[1]), "description": meaning[: choices.start()].strip()}
    return _schema(hint) | {"description": meaning}


def _schema(hint: Any) -> Schema:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        options = [_schema(part) for part in parts if part is not NoneType]
        plain = all(option.keys() == {"type"} for option in options)
        joined = {"type": sorted(option["type"] for option in options)} if plain else {"anyOf": options}
        return (options[0] if len(options) == 1 else joined) | ({"nullable": True} if NoneType in parts else {})
    if origin is Literal:
        types = list(dict.fromkeys(_TYPES[type(part)] for part in parts))
        return {"type": types[0] if len(types) == 1 else types, "enum": list(parts)}
    if origin and not parts:
        return _schema(origin)
    if origin is tuple:
        return {"type": "array", "prefixItems": list(map(_schema, parts))}
    if origin in (list, dict):
        return {"type": _TYPES[origin], "items" if origin is list else "additionalProperties": _schema(parts[-1])}
    return {} if hint is Any else {"type": _TYPES.get(hint, "object")}


def _hint(schema: Schema) -> Any:
    """The way back from `_schema`."""
    hint: Any
    if "enum" in schema:
        hint = Literal[tuple(schema["enum"])]
    elif "anyOf" in schema or isinstance(schema.get("type"), list):
        hint = Union[tuple(map(_hint, schema.get("anyOf") or [{"type": name} for name in schema["type"]]))]  # noqa: UP007
    elif "prefixItems" in schema:
        hint = GenericAlias(tuple, tuple(map(_hint, schema["prefixItems"])))
    elif isinstance(schema.get("items"), dict):
        hint = GenericAlias(list, _hint(schema["items"]))
    elif isinstance(schema.get("additionalProperties"), dict):
        hint = GenericAlias(dict, (str, _hint(schema["additionalProperties"])))
    else:
        hint = next((each for each, name in _TYPES.items() if name == schema.get("type")), Any)
    return hint | None if schema.get("nullable") else hint
