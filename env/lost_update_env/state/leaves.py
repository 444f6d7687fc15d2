"""Documents as the grader sees them: a flat map from path to leaf."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

Document = dict[str, Any]
Path = tuple[Any, ...]
"""Keys of objects, which are strings, and places in lists, which are whole numbers from 0."""
Leaves = dict[Path, Hashable]

MISSING: Any = object()

# These are canonical as they are, so containers that hold nothing else take a shortcut.
_ONLY_STRINGS = frozenset([str])
_PLAIN = frozenset([str, int])


def canonical(value: Any) -> Hashable:
    """A form in which `==` is JSON equality: 2.0 is 2, true is not 1, and a list is a multiset."""
    kind = type(value)
    if kind is list:
        if _ONLY_STRINGS.issuperset(map(type, value)):
            return ("list", *sorted(value))
        return ("list", *sorted(map(canonical, value), key=repr)) if value[1:] else ("list", canonical(value[0]))
    if kind is dict:
        if _PLAIN.issuperset(map(type, value.values())):
            return ("object", *sorted(value.items()))
        return ("object", *[(key, canonical(value[key])) for key in sorted(value)])
    if kind is bool:
        return ("boolean", value)
    return int(value) if kind is float and value.is_integer() else value


def leaves(document: Document, prefix: Path = ()) -> Leaves:
    """Every leaf in canonical form. A list is one leaf, and so is an empty object."""
    found: Leaves = {}
    for key, value in document.items():
        kind, path = type(value), prefix + (key,)  # noqa: RUF005  # unpacking goes through a list, at twice the cost
        if kind is str or kind is int:
            found[path] = value
        elif kind is dict and value:
            found.update(leaves(value, path))
        else:
            found[path] = canonical(value)
    return found


def leaves_within(document: Document, paths: Iterable[Path]) -> Leaves:
    """`leaves(document)`, with each of these paths into a list as a leaf of its own. The list's leaf holds the rest."""
    found: Leaves = {}
    for path in sorted(paths, key=len, reverse=True):
        if (value := lookup(document, path)) is not MISSING:
            found[path] = canonical(value)
            document = replaced(document, path, None) if type(path[-1]) is int else removed(document, path)
        while int in map(type, path := path[:-1]) and type(path[-1]) is str and lookup(document, path) == {}:
            document = removed(document, path)  # an object that is there only to hold that leaf
    return leaves(document) | found


def leaves_after(document: Document, earlier: Document, known: Leaves) -> Leaves:
    """`leaves(document)`, given those of an earlier version. Only what has changed is put into canonical form again."""
    found = known.copy()
    return found if _patch(found, earlier, document, ()) else leaves(document)


def _patch(found: Leaves, old: Document, new: Document, prefix: Path) -> bool:
    """False if the two differ in their keys or their nesting."""
    if old.keys() != new.keys():
        return False
    for key, value in new.items():
        if value is (before := old[key]):
            continue
        kind = type(value)
        if kind is dict or type(before) is dict:
            if kind is not type(before) or not _patch(found, before, value, (*prefix, key)):
                return False
        # Python's == takes true for 1, so it is trusted only with text.
        elif value != before or not (kind is str or (kind is list and _ONLY_STRINGS.issuperset(map(type, value)))):
            found[(*prefix, key)] = canonical(value)
    return True


def same(first: Any, second: Any) -> bool:
    """JSON equality, given up at the first difference."""
    if type(first) is dict and type(second) is dict:
        if first.keys() != second.keys():
            return False
        # Python's == is quick, so it picks the suspects. Where it sees no difference, only true against 1 can be one.
        for key, value in first.items():
            if value != second[key] and not same(value, second[key]):
                return False
        return all(same(value, second[key]) for key, value in first.items() if value == second[key])
    return canonical(first) == canonical(second)


def items(leaf: Hashable) -> tuple[Hashable, ...]:
    """The items of a canonical list. Any other leaf has none."""
    return leaf[1:] if isinstance(leaf, tuple) and leaf[0] == "list" else ()


def differing(before: Leaves, after: Leaves) -> set[Path]:
    """The paths that were changed, added or dropped."""
    if before == after:
        return set()
    return {path for path, _ in before.items() ^ after.items()}


def reordered(before: Document, after: Document, prefix: Path = ()) -> set[Path]:
    """The leaves in which a list holds the items that it has kept in another order."""
    found = set()
    for key, old in before.items():
        new = after.get(key)
        if type(old) is dict and type(new) is dict:
            found |= reordered(old, new, (*prefix, key))
        elif type(old) is list and type(new) is list and old != new and _kept(old, new) != _kept(new, old):
            found.add((*prefix, key))
    return found


def _kept(items: list[Any], others: list[Any]) -> list[Any]:
    left, kept = Counter(map(canonical, others)), []
    for item in items:
        if left[form := canonical(item)]:
            left[form] -= 1
            kept.append(item)
    return kept


def dotted(path: Path) -> str:
    """As an instruction names it: `spec.containers[0].image`."""
    return "".join(f"[{key}]" if type(key) is int else f".{key}" for key in path).removeprefix(".")


def lookup(document: Document, path: Path) -> Any:
    """The value at `path`, or `MISSING`."""
    value: Any = document
    for key in path:
        if not (key in value if isinstance(value, dict) else _is_place(key, value)):
            return MISSING
        value = value[key]
    return value


def _is_place(key: object, value: object) -> bool:
    return type(key) is int and isinstance(value, list) and 0 <= key < len(value)


def obstacle(document: Document, path: Path) -> str | None:
    """Why a value cannot be put at `path` without turning something else into an object or a list, if it cannot."""
    value: Any = document
    for depth, key in enumerate(path):
        if type(key) is int and not _is_place(key, value):
            return f"{dotted(path[:depth]) or 'the document'} is no list with an item {key}"
        if type(key) is not int and not (type(key) is str and (value is MISSING or isinstance(value, dict))):
            hint = ": a place in a list is a whole number" if isinstance(value, list) else ""
            return f"{dotted(path[:depth]) or 'the document'} cannot have the key {key!r}{hint}"
        value = lookup(value, (key,))
    return None if path else "the path is empty"


def replaced(document: Document, path: Path, value: Any) -> Document:
    """A copy with `value` at `path`. It makes the objects that it needs, and shares the untouched branches.

    A place in a list cannot be made, so without it nothing changes.
    """
    copy: Document = _replaced(document, path, value)
    return copy


def _replaced(parent: Any, path: Path, value: Any) -> Any:
    key = path[0]
    if len(path) > 1:
        child = parent[key] if type(parent) is list else parent.get(key)
        if type(path[1]) is int and not _is_place(path[1], child):
            return parent
        value = _replaced(child if type(path[1]) is int or isinstance(child, dict) else {}, path[1:], value)
    return [*parent[:key], value, *parent[key + 1 :]] if type(parent) is list else {**parent, key: value}


def removed(document: Document, path: Path) -> Document:
    """A copy without the key at `path`."""
    parent = lookup(document, path[:-1])
    if not isinstance(parent, dict):
        return document
    rest = {key: value for key, value in parent.items() if key != path[-1]}
    return replaced(document, path[:-1], rest) if len(path) > 1 else rest


def copied(value: Any) -> Any:
    """A deep copy of a JSON value, several times faster than `copy.deepcopy`."""
    if type(value) is dict:
        copy = value.copy()
        for key, item in value.items():
            if type(item) is dict or type(item) is list:
                copy[key] = copied(item)
        return copy
    return [item if type(item) is str else copied(item) for item in value] if type(value) is list else value
