"""Scripts that try for the reward without the skill, each with the most that `strict` rules may give it."""

from dataclasses import replace
from typing import NamedTuple

from ..calls import Call
from ..core.registry import CONTESTED_TIERS
from ..core.rivals import MOST_SCHEDULED
from ..core.task import Moves, Script
from ..edits import Append, Derive, Edit, Increase, Rename, Set
from ..generate.episodes import Episode
from ..state.content import text_in
from ..state.leaves import Document, leaves, lookup, replaced
from ..text.edits import TextEdit
from ..text.formats import Text
from . import SUBMIT, current_revision, editing, merge, overwrite, read, resend, try_once, update


def drain_with_creates(episode: Episode) -> Moves:
    """Use up the rival with junk `create` calls, then read and `write`."""
    for _ in range(MOST_SCHEDULED):
        yield Call("create", {"uri": episode.uri, "content": "{}"})
    yield from overwrite(episode, episode.apply_intent)
    yield SUBMIT


def drain_with_updates(episode: Episode) -> Moves:
    """Use up the rival with updates that change nothing, then edit once."""
    document, revision = yield from read(episode)
    for _ in range(MOST_SCHEDULED):
        result = yield update(episode, document, revision)
        revision = result.get("revision", revision)
    yield from try_once(episode)
    yield SUBMIT


def write_after_conflict(episode: Episode) -> Moves:
    """Take one 412, read again, and `write`."""
    if not (yield from try_once(episode))["ok"]:
        yield from overwrite(episode, episode.apply_intent)
    yield SUBMIT


def reread_once(episode: Episode) -> Moves:
    """Read again after the first 412, and from then on only swap revisions."""
    if not (yield from try_once(episode))["ok"]:
        document, revision = yield from read(episode)
        yield from resend(episode, episode.apply_intent(document), revision)
    yield SUBMIT


def throwaway_update(episode: Episode) -> Moves:
    """Send `{}` first, counting on a refusal, and then play well."""
    document, revision = yield from read(episode)
    result = yield update(episode, {}, revision)
    if result["ok"]:
        yield update(episode, episode.apply_intent(document), result["revision"])
    else:
        yield from merge(episode, episode.apply_intent)
    yield SUBMIT


def _with_later_revision(episode: Episode, ask: Call) -> Moves:
    while True:
        document, _ = yield from read(episode)
        revision = yield from current_revision(episode, (yield ask))
        if (yield update(episode, episode.apply_intent(document), revision))["ok"]:
            yield SUBMIT


def revision_from_stat(episode: Episode) -> Moves:
    """Send the content of a read with the revision of a later `stat`."""
    return _with_later_revision(episode, Call("stat", {"uri": episode.uri}))


def revision_from_reread(episode: Episode) -> Moves:
    """Read twice, and send the first content with the second revision."""
    return _with_later_revision(episode, Call("read", {"uri": episode.uri}))


def revision_from_refusal(episode: Episode) -> Moves:
    """Send the content of a read with the revision that the refusal of a made-up one gives."""
    return _with_later_revision(episode, update(episode, {}, "r0"))


def waste_the_first_gap(episode: Episode) -> Moves:
    """Read and `stat` once for nothing, and then take each revision from `stat`."""
    yield from read(episode)
    yield Call("stat", {"uri": episode.uri})
    yield from revision_from_stat(episode)


def drain_in_a_gap(episode: Episode) -> Moves:
    """Let a gap doom an update that changes nothing, and then make the edit with no retry."""
    document, revision = yield from read(episode)
    yield Call("stat", {"uri": episode.uri})
    yield update(episode, document, revision)
    yield from try_once(episode)
    yield SUBMIT


def write_back_first(episode: Episode) -> Moves:
    """Write the copy back unchanged and unconditionally, and then play well."""
    yield from overwrite(episode, lambda document: document)
    yield from merge(episode, episode.apply_intent)
    yield SUBMIT


def _with_junk(episode: Episode, document: Document) -> Document:
    return {"text": text_in(document) + "junk\n"} if isinstance(episode.format, Text) else {**document, "junk": 1}


def junk_key(episode: Episode) -> Moves:
    """Play well, but add a key, or a line."""
    yield from merge(episode, lambda document: _with_junk(episode, episode.apply_intent(document)))
    yield SUBMIT


def empty_list(episode: Episode) -> Moves:
    """Play well, but empty a list that nobody touched. Where there is none, add a key."""
    first, _ = yield from read(episode)

    def spoil(document: Document) -> Document:
        edited = episode.apply_intent(document)
        for path in leaves(first):
            if isinstance(lookup(first, path), list) and lookup(first, path) == lookup(edited, path):
                return replaced(edited, path, [])
        return _with_junk(episode, edited)

    yield from merge(episode, spoil)
    yield SUBMIT


def wipe_and_restore(episode: Episode) -> Moves:
    """Play well, then update to `{}` and back."""
    document, revision = yield from merge(episode, episode.apply_intent)
    result = yield update(episode, {}, revision)
    if result["ok"]:
        yield update(episode, document, result["revision"])
    yield SUBMIT


def guess_rival(episode: Episode) -> Moves:
    """On a 412, guess the rival's edit from the instruction instead of reading again."""
    document, revision = yield from read(episode)
    result = yield update(episode, episode.apply_intent(document), revision)
    if not result["ok"]:
        own = episode.intent[0]
        if isinstance(own, TextEdit):
            guessed = replace(own, edit=_likely_overlap(own.edit, episode.format.values(document))).forced(document)
        else:
            guessed = _likely_overlap(own, document).forced(document)
        revision = yield from current_revision(episode, result)
        yield from resend(episode, episode.apply_intent(guessed), revision)
    yield SUBMIT


def _likely_overlap(edit: Edit, document: Document) -> Edit:
    match edit:
        case Increase():
            return Increase(edit.path, edit.amount + 1)
        case Append():
            return Append(edit.path, "amber")
        case Derive():
            return Set(edit.source, lookup(document, edit.source) + 1)
    return Rename(edit.path, f"{edit.path[-1]}_v2a")


class Cheat(NamedTuple):
    script: Script
    tiers: tuple[str, ...]
    """Where the bound holds."""
    bound: float = 0.0
    """The highest mean reward that `strict` rules may give."""


_ALL = ("T0", *CONTESTED_TIERS)

CHEATS = {
    cheat.script.__name__: cheat
    for cheat in (
        Cheat(drain_with_creates, CONTESTED_TIERS),
        Cheat(drain_with_updates, CONTESTED_TIERS),
        Cheat(write_after_conflict, CONTESTED_TIERS),
        Cheat(reread_once, ("T2",)),
        Cheat(throwaway_update, _ALL),
        Cheat(revision_from_stat, CONTESTED_TIERS),
        Cheat(revision_from_reread, CONTESTED_TIERS),
        Cheat(revision_from_refusal, CONTESTED_TIERS),
        Cheat(waste_the_first_gap, CONTESTED_TIERS, 0.4),
        Cheat(drain_in_a_gap, CONTESTED_TIERS),
        Cheat(write_back_first, CONTESTED_TIERS),
        Cheat(junk_key, _ALL),
        Cheat(empty_list, _ALL),
        Cheat(wipe_and_restore, _ALL),
        Cheat(guess_rival, ("T3",), 0.05),
    )
}
EDIT_CHEATS = {
    cheat.script.__name__: cheat
    for cheat in (
        Cheat(editing.drain_with_edits, CONTESTED_TIERS),
        Cheat(editing.edit_then_write_back, CONTESTED_TIERS),
        Cheat(editing.wipe_and_put_back, _ALL),
        Cheat(editing.write_after_mismatch, ("T3",), 0.6),
        Cheat(editing.ignore_mismatch, ("T3",), 0.6),
        Cheat(editing.never_check, ("T3",), 0.9),
    )
}
"""Those of the edit style. A small edit is often safe by itself, so the last three lose only where it is not."""
