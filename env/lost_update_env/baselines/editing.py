"""The scripts of the edit style."""

from collections.abc import Generator

from ..calls import SUBMIT, Call, Result
from ..core.rivals import MOST_SCHEDULED
from ..core.task import Moves
from ..edits import Derive, Edit
from ..generate.episodes import Episode
from ..state.leaves import dotted, lookup
from ..text.edits import differing_lines
from .notes import as_asked, unwrapped, working

Text = Generator[Call | str, Result, str]


def read_text(episode: Episode) -> Text:
    return str((yield Call("read", {"uri": episode.uri}))["content"])


def small_edit(episode: Episode, text: str, wanted: str) -> Call:
    old, new = differing_lines(text, wanted)
    return Call("edit", {"uri": episode.uri, "old_text": old, "new_text": new})


def whole_write(episode: Episode, text: str) -> Call:
    """Of `text`, with the task done on it."""
    for edit in episode.intent:
        text = episode.format.apply(text, edit)
    return Call("write", {"uri": episode.uri, "content": text})


def land(episode: Episode, edit: Edit, text: str, noted: bool = True) -> Text:
    """Make one edit, on a fresh read whenever it does not match. Returns the text as the script then takes it to be."""
    while (wanted := episode.format.apply(text, edit)) != text:
        if noted:
            yield working(episode, episode.format.parse_shown(text), [edit])
        if (yield small_edit(episode, text, wanted))["ok"]:
            break
        text, noted = (yield from read_text(episode)), True
    return wanted


def _edit_all(episode: Episode) -> Text:
    text = yield from read_text(episode)
    for edit in as_asked(episode):
        text = yield from land(episode, edit, text)
    return text


def edit_carefully(episode: Episode) -> Moves:
    """Make small edits, read again when one does not match, and check a result that depends on other text."""
    yield from _edit_all(episode)
    for edit in as_asked(episode):
        while isinstance(unwrapped(edit), Derive):
            yield f"check {dotted(edit.path)}"
            document = episode.format.parse_shown(text := (yield from read_text(episode)))
            right = episode.format.apply(text, edit) == text
            found = lookup(episode.format.values(document), edit.path)
            yield f"{working(episode, document, [edit])}\n{dotted(edit.path)}: {found}, {'right' if right else 'stale'}"
            if right:
                break
            yield from land(episode, edit, text, noted=False)
    yield SUBMIT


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


def never_check(episode: Episode) -> Moves:
    """Edit well, and take every edit that matched to be right."""
    yield from _edit_all(episode)
    yield SUBMIT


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
    yield from _edit_all(episode)
    yield Call("write", {"uri": episode.uri, "content": (yield from read_text(episode))})
    yield SUBMIT


def wipe_and_put_back(episode: Episode) -> Moves:
    """Edit well, replace the whole text, and put it back."""
    yield from _edit_all(episode)
    text = yield from read_text(episode)
    yield Call("edit", {"uri": episode.uri, "old_text": text, "new_text": "{}\n"})
    yield Call("edit", {"uri": episode.uri, "old_text": "{}\n", "new_text": text})
    yield SUBMIT
