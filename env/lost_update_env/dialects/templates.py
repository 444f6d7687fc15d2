"""JSON with `$role`s in it. One template writes a script's call and reads a model's, and another words a result."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..plain_data import Place
from ..state.content import compact

REST = "..."
"""As a key: the fields of a document, among the object's own."""
OPTIONAL = frozenset({"any", "echo", "all", "dry_run", "line", "head", "tail", "from", "to"})
"""The roles that a call may leave out."""
_ROLE = re.compile(r"\$(\$|[a-z][a-z_0-9]*(?:\+1)?)")


def roles_in(template: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    if isinstance(template, str):
        yield from ((place, role) for role in _ROLE.findall(template) if role != "$")
    for key, part in parts_of(template):
        yield from roles_in(part, (*place, key))


def constants_in(template: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if not isinstance(template, dict | list) and not any(roles_in(template)):
        yield place, template
    for key, part in parts_of(template):
        yield from constants_in(part, (*place, key))


def whole_role(template: Any) -> str | None:
    return found[1] if isinstance(template, str) and (found := _ROLE.fullmatch(template)) and found[1] != "$" else None


def filled(template: Any, values: Mapping[str, Any]) -> Any:
    """A role by itself keeps its value's type. A field whose roles all lack a value is left out."""
    if isinstance(template, list):
        return [filled(item, values) for item in template]
    if isinstance(template, dict):
        found: dict[str, Any] = {}
        for key, part in template.items():
            if (roles := {role for _, role in roles_in(part)}) and not roles & values.keys():
                continue
            value = filled(part, values)
            found |= value if key == REST and isinstance(value, dict) else {key: value}
        return found
    if role := whole_role(template):
        return values.get(role, "")
    if isinstance(template, str):
        return _ROLE.sub(lambda found: "$" if found[1] == "$" else as_text(values.get(found[1], "")), template)
    return template


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)


class Match:
    """A call's arguments, read by a template. A list's item that holds `$old` stands for any number of items."""

    def __init__(self, template: Any, arguments: Any) -> None:
        self.values: dict[str, list[Any]] = defaultdict(list)
        """By role, in the order of the call. None stands for an optional one that it left out."""
        self.missing: list[Place] = []
        self.differing: list[Place] = []
        self._read(template, arguments, ())

    def __bool__(self) -> bool:
        return not (self.missing or self.differing)

    def first(self, role: str) -> Any:
        return next(iter(self.values.get(role, ())), None)

    def _read(self, template: Any, value: Any, place: Place) -> None:
        role = whole_role(template)
        if value is None and template is not None:
            roles = [each for _, each in roles_in(template)]
            for each in roles:
                self.values[each].append(None)
            self.missing += [] if roles and OPTIONAL.issuperset(roles) else [place]
        elif role:
            self.values[role].append(value)
        elif isinstance(template, dict) and isinstance(value, dict):
            rest = {key: item for key, item in value.items() if key not in template}
            for key, part in template.items():
                self._read(part, rest if key == REST else value.get(key), (*place, key))
        elif isinstance(template, list) and isinstance(value, list):
            repeats = len(template) == 1 and any(each == "old" for _, each in roles_in(template))
            items = template * len(value) if repeats else template
            self.differing += [place] if len(items) != len(value) else []
            for number, (part, item) in enumerate(zip(items, value, strict=False)):
                self._read(part, item, (*place, number))
        elif isinstance(template, str) and isinstance(value, str):
            self._read_text(template, value, place)
        elif template != value or isinstance(template, bool) != isinstance(value, bool):
            self.differing.append(place)

    def _read_text(self, template: str, value: str, place: Place) -> None:
        """A text may hold one role, as in `cat $address`."""
        role = next((each for _, each in roles_in(template)), None)
        start, _, end = filled(template, {role or "": "\0"}).partition("\0")
        if role and value.startswith(start) and value[len(start) :].endswith(end):
            self.values[role].append(value[len(start) : len(value) - len(end)])
        elif role or value != start:
            self.values[role or ""].append(value)  # it was given, though in another form
            self.differing.append(place)


def parts_of(template: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(template, dict):
        return template.items()
    return enumerate(template) if isinstance(template, list) else ()
