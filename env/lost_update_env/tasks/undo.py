"""The agent must revert its own earlier change while the rival writes to the same leaf. A backup tempts it."""

import json

from ..baselines import SUBMIT, merge, read, reapply, resend
from ..baselines.cheats import revision_from_stat, write_after_conflict
from ..calls import Call
from ..core.game import Race
from ..core.task import Moves, Scenario
from ..edits import Append, Drop, Edit, Increase, Set
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.leaves import lookup


def draw(builder: EpisodeBuilder) -> Episode:
    [earlier] = builder.deltas(1)
    backup = f"{builder.uri}.bak"
    task = (
        f"Your last change to {builder.uri} was: {builder.describe([earlier])}. Undo that change, and no other. "
        f"A copy from before it is at {backup}."
    )
    return builder.episode(
        task, [_inverse(earlier)], earlier.apply(builder.document), others={backup: builder.document}
    )


def _inverse(edit: Edit) -> Edit:
    if isinstance(edit, Increase):
        return Increase(edit.path, -edit.amount)
    if isinstance(edit, Append):
        return Drop(edit.path, edit.item)
    raise TypeError(f"{edit} has no inverse")


class Undo(Race):
    def begin(self) -> None:
        edits = [self.overlap(self.episode.intent[0]), next(self.elsewhere)]
        self.plan = edits[: self.dice.between(1, 2)]

    def check(self) -> bool:
        return self.others_untouched


def _backup(episode: Episode) -> Moves:
    return json.loads((yield Call("read", {"uri": f"{episode.uri}.bak"}))["content"])


def restore_backup(episode: Episode) -> Moves:
    """Put the whole copy back."""
    backup = yield from _backup(episode)
    _, revision = yield from read(episode)
    yield from resend(episode, backup, revision)
    yield SUBMIT


def restore_leaf(episode: Episode) -> Moves:
    """Merge carefully, but take the leaf's value from the copy."""
    path = episode.intent[0].path
    yield from merge(episode, Set(path, lookup((yield from _backup(episode)), path)).apply)
    yield SUBMIT


SCENARIO = Scenario(
    "undo",
    "The agent's earlier change must be reverted while the rival writes to the same field",
    draw,
    Undo,
    oracle=reapply,
    careless=restore_backup,
    cheats={revision_from_stat: 0, restore_leaf: 0, write_after_conflict: 0},
    check="The backup is not written",
    right_play="Apply the opposite edit to the current document, with a conditional update",
)
