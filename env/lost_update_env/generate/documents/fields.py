"""The fields of a document that was not drawn from a family."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...edits import RENAME_SUFFIX
from ...state.leaves import Document, Path, dotted, lookup
from ...text.entries import MAX_NAME
from ..families import Family, Field, Kind
from .fixed import SCALES, DocumentSpec
from .lifelike import has_alternatives, is_adjustable, is_identity, takes_more

_RELEASE = re.compile(r"\d+\.\d+[.\d]*")


def spec_of(document: Document, fields: list[Field], size: str, name: str, lifelike: bool = True) -> DocumentSpec:
    family = Family(name, (), ("name", "count"), (), (), (), (), lifelike)
    return DocumentSpec(family, SCALES[size], fields, document)


def fields_of(document: Document) -> list[Field]:
    """Every whole number, boolean, string and list of strings that an instruction can name, also inside arrays."""
    found = list(_walk(document, ()))
    names = Counter(dotted(path) for path, _ in found)
    # A sibling that looks like a key's renamed form would be taken for it.
    shadowed = {stem for name in names if (stem := RENAME_SUFFIX.sub("", name)) != name}
    return [
        Field(path, path[-1], kind)
        for path, value in found
        if (kind := kind_of(value)) and type(path[-1]) is str and names[name := dotted(path)] == 1
        if name not in shadowed and name.isprintable() and "<<" not in name and path[-1]
    ]


def sensible(document: Document, fields: list[Field], any_string: bool = False, any_list: bool = False) -> list[Field]:
    """Those whose change a sensible agent would not refuse, and for which the game knows a valid new value."""

    def fits(field: Field) -> bool:
        key, value = field.path[-1], lookup(document, field.path)
        if field.kind == "strings":
            return takes_more(key, value, any_list or any_string) and not _is_history(field, fields)
        if field.kind == "string":
            return any_string or has_alternatives(key, value)
        return field.kind == "boolean" or any_string or is_adjustable(key, value)

    return [field for field in fields if not is_identity(field.path[-1]) and fits(field)]


def _is_history(field: Field, fields: list[Field]) -> bool:
    """Whether it is a changelog's list for a release other than the newest."""
    own, newest = (_RELEASE.search(dotted(each.path)) for each in (field, fields[0]))
    return bool(own and not (newest and newest[0] == own[0]))


def kind_of(value: Any) -> Kind | None:
    if isinstance(value, list):
        return "strings" if all(isinstance(item, str) for item in value) else None
    if type(value) is int:
        return "integer" if abs(value) < 10**15 else None
    return "boolean" if isinstance(value, bool) else "string" if isinstance(value, str) else None


def _walk(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if len(dotted(path)) > MAX_NAME:
        return
    if isinstance(value, dict) or (isinstance(value, list) and not kind_of(value)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(item, (*path, key))
    else:
        yield path, value
