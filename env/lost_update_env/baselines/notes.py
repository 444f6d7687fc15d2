"""What a script writes ahead of a call.

A small model cannot add in the middle of copying a document, but it can finish `15 + 3 =` and copy the answer.
"""

from collections.abc import Iterable

from ..edits import Derive, Edit, Increase, as_number
from ..generate.episodes import Episode
from ..state.leaves import Document, dotted, lookup
from ..text.edits import Replace, TextEdit


def unwrapped(edit: Edit) -> Edit:
    return edit.edit if isinstance(edit, TextEdit) else edit


def as_asked(episode: Episode) -> list[Edit]:
    """The intent in the order of the instruction."""
    if len(episode.intent) < 2:
        return list(episode.intent)
    first = episode.instruction.partition("; also, ")[0]
    words = f"{first.replace(',', ' ').replace(':', ' ')} "
    return sorted(episode.intent, key=lambda edit: f" {dotted(edit.path)} " not in words)


def worked_sum(edit: Edit, values: Document) -> str | None:
    if isinstance(edit, Increase):
        question = f"{as_number(lookup(values, edit.path))} {'-' if edit.amount < 0 else '+'} {abs(edit.amount)}"
    elif isinstance(edit, Derive):
        question = f"{as_number(lookup(values, edit.source))} * {edit.factor}"
    else:
        return None
    return f"{question} = {lookup(edit.forced(values), edit.path)}"


def working(episode: Episode, document: Document, edits: Iterable[Edit] | None = None) -> str:
    """A line for each edit, by default of the intent: the field that matters, and any sum."""
    values, lines = episode.format.values(document), []
    for edit in map(unwrapped, as_asked(episode) if edits is None else edits):
        if not isinstance(edit, Replace):
            field = dotted(edit.source if isinstance(edit, Derive) else edit.target(values))
            lines.append(f"{field}: {worked}" if (worked := worked_sum(edit, values)) else field)
    return "\n".join(lines)
