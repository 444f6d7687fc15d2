"""Edits as the JSON that an agent sends and reads: {"op": "increase", "path": "a.b", "value": 3}."""

from collections.abc import Collection
from typing import Any

from ..edits import Append, Delete, Drop, Edit, Increase, Set, Together
from ..state.content import Refusal, compact, parse_content
from ..state.leaves import Document, lookup

MAX_CHARACTERS = 2000
MAX_KEYS = 16
"""With these two, no run of operations grows a document past what can be written out."""

Operation = dict[str, Any]
_NAMES: dict[type[Edit], str] = {Set: "set", Increase: "increase", Append: "append", Drop: "remove", Delete: "delete"}


def parse_operation(content: object, allowed: Collection[str]) -> Edit:
    operation = parse_content(content)
    if len(compact(operation)) > MAX_CHARACTERS:
        raise Refusal(413, "too_large", message=f"an operation may have {MAX_CHARACTERS} characters")
    name, dotted, value = operation.get("op"), operation.get("path"), operation.get("value")
    if not isinstance(name, str) or name not in allowed:
        raise _invalid(f"op must be one of {', '.join(allowed)}")
    if not isinstance(dotted, str) or dotted.count(".") >= MAX_KEYS or not (dotted or name == "patch"):
        raise _invalid(f"path must be 1 to {MAX_KEYS} keys, joined by dots")
    path = tuple(dotted.split(".")) if dotted else ()
    if name == "delete":
        return Delete(path)
    if "value" not in operation:
        raise _invalid(f"{name} needs a value")
    if name == "increase" and (type(value) is not int or abs(value) >= 10**15):  # more could overflow a float
        raise _invalid("the value of increase must be a whole number of up to 15 digits")
    if name != "patch":
        return next(kind for kind in _NAMES if _NAMES[kind] == name)(path, value)  # type: ignore[call-arg]
    if not isinstance(value, dict):
        raise _invalid("the value of patch must be an object")
    return Together(path, tuple(Set((*path, key), item) for key, item in value.items()))


def to_operation(edit: Edit) -> Operation:
    """The inverse of `parse_operation`."""
    path = ".".join(edit.path)
    if isinstance(edit, Together):
        return {
            "op": "patch",
            "path": path,
            "value": {part.path[-1]: to_operation(part)["value"] for part in edit.parts},
        }
    values = [getattr(edit, name) for name in ("value", "amount", "item") if hasattr(edit, name)]
    return {"op": _NAMES[type(edit)], "path": path} | ({"value": values[0]} if values else {})


def as_set(edit: Edit, document: Document) -> Set:
    """The edit's result on this document as an absolute value, which goes stale where a delta does not."""
    return Set(edit.path, lookup(edit.apply(document), edit.path))


def _invalid(message: str) -> Refusal:
    return Refusal(400, "invalid_argument", message=message)
