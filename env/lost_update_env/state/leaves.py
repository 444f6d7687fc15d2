"""Documents as the grader sees them: a flat map from path to leaf."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

Document = dict[str, Any]
Path = tuple[str, ...]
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


def lookup(document: Document, path: Path) -> Any:
    """The value at `path`, or `MISSING`."""
    value: Any = document
    for key in path:
        if not isinstance(value, dict) or key not in value:
            return MISSING
        value = value[key]
    return value


def replaced(document: Document, path: Path, value: Any) -> Document:
    """A copy with `value` at `path`. It makes the parents that it needs, and shares the untouched branches."""
    if len(path) > 1:
        child = document.get(path[0])
        value = replaced(child if isinstance(child, dict) else {}, path[1:], value)
    return {**document, path[0]: value}


def copied(value: Any) -> Any:
    """A deep copy of a JSON value, several times faster than `copy.deepcopy`."""
    if type(value) is dict:
        copy = value.copy()
        for key, item in value.items():
            if type(item) is dict or type(item) is list:
                copy[key] = copied(item)
        return copy
    return [item if type(item) is str else copied(item) for item in value] if type(value) is list else value
