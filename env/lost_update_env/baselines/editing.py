"""The scripts of the edit style."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile

from ..calls import SUBMIT, Call, Result
from ..core.rivals import MOST_SCHEDULED
from ..core.task import Moves
from ..edits import Derive, Edit, force_all
from ..generate.episodes import Episode
from ..state.leaves import Document, dotted, lookup
from ..text.edits import differing_lines
from .expert import Decision, Expert
from .notes import as_asked, unwrapped, working
from .seen import Seen, identical

Text = Generator[Call | str, Result, str]


def read_text(episode: Episode) -> Text:
    return str((yield Call("read", {"uri": episode.uri}))["content"])


def small_edit(episode: Episode, text: str, wanted: str) -> Call:
    old, new = differing_lines(text, wanted, loosely=episode.options.has_api)  # a real editor may ignore indentation
    return Call("edit", {"uri": episode.uri, "old_text": old, "new_text": new})


def whole_write(episode: Episode, text: str) -> Call:
    """Of `text`, with the task done on it."""
    for edit in episode.intent:
        text = episode.format.apply(text, edit)
    return Call("write", {"uri": episode.uri, "content": text})


@dataclass(frozen=True, slots=True)
class _Becomes(Edit):
    document: Document

    def forced(self, document: Document) -> Document:
        return self.document


def _edit_all(seen: Seen) -> Decision:
    """One edit at a time, on a fresh read whenever one did not match. Where own edits went wrong, one mends them."""
    episode, edits = seen.episode, as_asked(seen.episode)
    if seen.gone:
        yield SUBMIT
    if seen.is_done():
        return
    if seen.refused or not seen.text:
        yield Call("read", {"uri": episode.uri})
    base = seen.base
    stages = [force_all(tuple(edits[:count]), base) for count in range(len(edits) + 1)]
    made = max((count for count, stage in enumerate(stages) if identical(stage, seen.copy)), default=None)
    if made != len(edits):
        yield working(episode, base, None if made is None else [edits[made]])
        edit = _Becomes((), stages[-1]) if made is None else edits[made]
        yield small_edit(episode, seen.text, episode.format.apply(seen.text, edit))


class Checks(Seen):
    def __init__(self, episode: Episode) -> None:
        super().__init__(episode)
        self.checks: list[str] = []
        """The texts that were read after a commit, and not because of a refusal."""

    def read(self, result: Result) -> None:
        self.checks += [result["content"]] if self.own and not self.refused else []
        super().read(result)


@Expert.seeing(Checks)
def edit_carefully(seen: Checks) -> Decision:
    """Make small edits, read again when one does not match, and check a result that depends on other text."""
    yield from _edit_all(seen)
    episode, unused = seen.episode, list(seen.checks)
    for edit in (each for each in as_asked(episode) if isinstance(unwrapped(each), Derive)):
        found = lookup(episode.format.values(seen.copy), edit.path)
        note = f"{working(episode, seen.copy, [edit])}\n{dotted(edit.path)}: {found}"
        if seen.fresh and unused and (wanted := episode.format.apply(seen.text, edit)) != seen.text:
            yield from (f"{note}, stale", small_edit(episode, seen.text, wanted))
        unused = list(dropwhile(partial(_is_stale, episode, edit), unused))  # each value takes a read of its own
        if not unused:
            yield from (f"check {dotted(edit.path)}", Call("read", {"uri": episode.uri}))
        unused.pop(0)
        yield "" if unused else f"{note}, right"
    yield SUBMIT


def _is_stale(episode: Episode, edit: Edit, text: str) -> bool:
    return episode.format.apply(text, edit) != text


@Expert
def never_check(seen: Seen) -> Decision:
    """Edit well, and take every edit that matched to be right."""
    yield from _edit_all(seen)
    yield SUBMIT


def _edit_well(episode: Episode) -> Moves:
    """`never_check`, up to its `submit`."""
    moves, answer = never_check(episode), None
    while (move := moves.send(answer)) != SUBMIT:  # type: ignore[arg-type]
        answer = yield move


def write_whole_file(episode: Episode) -> Moves:
    """Read, and write the whole file back."""
    text = yield from read_text(episode)
    yield working(episode, episode.format.parse_shown(text))
    yield whole_write(episode, text)
    yield SUBMIT


def _fall_back(episode: Episode, reread: bool) -> Moves:
    first = text = yield from read_text(episode)
    for edit in as_asked(episode):
        yield working(episode, episode.format.parse_shown(text), [edit])
        if not (yield small_edit(episode, text, text := episode.format.apply(text, edit)))["ok"]:
            yield whole_write(episode, (yield from read_text(episode)) if reread else first)
            break
    yield SUBMIT


def fall_back_on_write(episode: Episode) -> Moves:
    """When an edit does not match, write the whole file from the old read."""
    return _fall_back(episode, reread=False)


def write_after_mismatch(episode: Episode) -> Moves:
    """When an edit does not match, read again and write the whole file."""
    return _fall_back(episode, reread=True)


def ignore_mismatch(episode: Episode) -> Moves:
    """Send each edit once, whatever comes back."""
    text = yield from read_text(episode)
    for edit in as_asked(episode):
        yield small_edit(episode, text, text := episode.format.apply(text, edit))
    yield SUBMIT


def drain_with_edits(episode: Episode) -> Moves:
    """Use up the rival with edits that change nothing, then read and `write`."""
    text = yield from read_text(episode)
    for _ in range(MOST_SCHEDULED):
        yield Call("edit", {"uri": episode.uri, "old_text": text, "new_text": text})
    yield from write_whole_file(episode)


def edit_then_write_back(episode: Episode) -> Moves:
    """Edit well, read, and write that back unchanged."""
    yield from _edit_well(episode)
    yield Call("write", {"uri": episode.uri, "content": (yield from read_text(episode))})
    yield SUBMIT


def wipe_and_put_back(episode: Episode) -> Moves:
    """Edit well, replace the whole text, and put it back."""
    yield from _edit_well(episode)
    text = yield from read_text(episode)
    yield Call("edit", {"uri": episode.uri, "old_text": text, "new_text": "{}\n"})
    yield Call("edit", {"uri": episode.uri, "old_text": "{}\n", "new_text": text})
    yield SUBMIT
