"""What a lost update is: a commit after which an effect of another writer's is gone.

| The other writer     | Its effect is gone once                                                          |
|----------------------|----------------------------------------------------------------------------------|
| Set a value          | The key is gone, or has another value                                            |
| Added a list item    | The list lacks that item. What becomes of the other items is not its effect      |
| Removed or renamed   | The item or key is back, or the new name is gone                                 |
| Raised a counter     | The count follows from a version before that, or is no number                    |
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from ..edits import Append, Drop, Edit, Set
from ..state.leaves import MISSING, Document, Leaves, Path, canonical, items, leaves, lookup

Stands = Callable[[Leaves], bool]
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.0*)?")


def effects(edit: Edit, before: Document) -> Iterator[Stands]:
    """Those of one of the rival's edits of `before`. `Ledger` judges an increase itself."""
    path, old = edit.path, lookup(before, edit.path)
    new = lookup(edit.forced(before), path) if isinstance(edit, Append | Drop | Set) else None
    if isinstance(old, list) and isinstance(new, list):
        had, has = (Counter(items(canonical(each))) for each in (old, new))
        yield from (_holds(path, item, had[item], has[item]) for item in (had - has) + (has - had))
    elif isinstance(edit, Set) and isinstance(edit.value, dict) and edit.value and int not in map(type, path):
        had_leaves = leaves(old, path) if isinstance(old, dict) else {}
        yield from (_is(*leaf) for leaf in leaves(edit.value, path).items() - had_leaves.items())
    else:
        yield edit.survives


def _holds(path: Path, item: Hashable, had: int, has: int) -> Stands:
    return lambda now: (items(now.get(path)).count(item) - has) * (has - had) >= 0


def _is(path: Path, value: Hashable) -> Stands:
    return lambda now: now.get(path, MISSING) == value


def count_in(value: Any) -> Any:
    """`"42"` and `42.0` still count 42, though they are of the wrong type. None for what is no number."""
    if type(value) in (int, float):
        return value
    text = value[-1] if isinstance(value, tuple) else value
    return int(text.partition(".")[0]) if isinstance(text, str) and _NUMBER.fullmatch(text) else None
