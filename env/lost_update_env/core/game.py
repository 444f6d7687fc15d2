"""The engine as scenarios extend it. A scenario's game is its own rival and its own check."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from ..edits import Append, Drop, Edit, Increase, apply_all, force_all
from ..generate.builder import OWN_FAMILY, EpisodeBuilder
from ..generate.documents.fields import fields_of, spec_of
from ..generate.documents.fixed import draw_item
from ..generate.documents.new_lines import notes
from ..generate.documents.rival_edits import edits_elsewhere, overlapping_edit
from ..generate.episodes import Episode
from ..generate.families import Field
from ..generate.rng import Rng
from ..state.leaves import Document, Path, differing, leaves, lookup, same
from ..state.store import Condition, Store
from .engine import Engine
from .grading import Grade, grade_scenario
from .history import Commit
from .rivals import Rival, out_of_turn

Ending = tuple[Edit, ...]


class Game(Engine):
    """Override what differs: `begin`, `tick`, `commit`, `may_write`, `endings` and `check`."""

    def __init__(self, episode: Episode, store: Store) -> None:
        super().__init__(episode, store, Rival())
        self.dice = Rng(f"rival {episode.tier} {episode.seed}")
        self.rival_only = episode.document
        """The starting document with the rival's edits, and none of the agent's."""
        apply_all(episode.intent, episode.document)  # an edit that does not fit is the scenario's fault
        if episode.family == OWN_FAMILY:
            self._spec = spec_of(episode.document, fields_of(episode.document), episode.options.size, OWN_FAMILY)
        else:
            self._spec = EpisodeBuilder(episode.tier, episode.seed, episode.options).spec
        self.elsewhere: Iterator[Edit] = chain(edits_elsewhere(self.dice, self._spec, episode.intent), notes(self.dice))
        """Endless rival edits outside the intent."""
        self._trespassed = False
        self.begin()

    def begin(self) -> None:
        """Set up the scenario's own state."""

    def may_write(self, path: Path) -> bool:
        """Whether the agent may change this leaf at this tick. The store does not stop it, but the score is then 0."""
        return True

    def endings(self) -> list[Ending]:
        """The acceptable final documents, as edits on `rival_only`."""
        return [self.episode.intent]

    def check(self) -> bool:
        """Whatever must hold besides the final document."""
        return True

    @property
    def met(self) -> bool:
        return super().met or self._trespassed

    @property
    def own_commits(self) -> list[Commit]:
        return [commit for commit in self.history.commits if not commit.rival_edit]

    @property
    def all_done(self) -> bool:
        """For a check under which half of the task earns nothing."""
        return same(self.document, apply_all(self.episode.intent, self.rival_only))

    @property
    def others_untouched(self) -> bool:
        """Whether the agent has left the episode's other documents alone."""
        return all(commit.rival_edit for _, commit in self.history.other_commits)

    def changes(self, document: Document | None) -> set[Path]:
        """The leaves that committing `document` would change."""
        return differing(leaves(self.document), leaves(document or {}))

    def overlap(self, edit: Edit) -> Edit:
        """A rival edit that changes what the right result of `edit` is."""
        if isinstance(edit, Append | Drop):
            field = next((f for f in self._spec.fields if f.path == edit.path), Field(edit.path, "", "strings"))
            taken = [*lookup(self.rival_only, edit.path), edit.item]
            return Append(edit.path, draw_item(self.dice, self._spec.family, field, taken))
        return overlapping_edit(self.dice, replace(self._spec, document=self.rival_only), edit)

    def race_on(self, edit: Edit) -> list[Edit]:
        """One rival edit for each leaf of the intent that `edit` writes."""
        written = {part.path for part in edit.parts}
        met = (own for own in self.episode.intent if any(own.path[: len(path)] == path for path in written))
        return [self.overlap(own) for own in met]

    def land(self, edit: Edit, uri: str | None = None) -> None:
        if uri in (None, self.episode.uri):
            self.rival_only = edit.apply(self.rival_only)
        super().land(edit, uri)

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        allowed = uri != self.episode.uri or all(map(self.may_write, self.changes(document) or [()]))
        revision = super().commit(uri, document, condition)
        self._trespassed |= not allowed
        return revision

    def commit_edit(self, edit: Edit) -> None:
        """Commit an operation for the agent. A delta builds on the current value, so it needs no read."""
        condition = Condition()
        if isinstance(edit, Increase | Append | Drop):
            self.mark_read(len(self.history.commits))
            condition = Condition(self._existing(self.episode.uri).revision)
        if self.changes(document := edit.forced(self.document)):
            self.commit(self.episode.uri, document, condition)

    def _judge(self) -> Grade:
        endings = self.endings()
        for ending in endings:
            apply_all(ending, self.rival_only)
        return grade_scenario(self.episode, self.history, endings, not self._trespassed and self.check())


class Race(Game):
    """A rival that moves ahead of each attempt that would finish the task or is unconditional, and in gaps.

    So junk cannot use it up, and there is no way to a full reward that does not meet it.
    """

    def __init__(self, episode: Episode, store: Store) -> None:
        self.plan: list[Edit] = []
        """What `answer` lands by default, one edit to an attempt."""
        self._answered = False
        super().__init__(episode, store)

    def answer(self, attempt: Document) -> None:
        """The rival's move ahead of an attempt that would finish the task."""
        if self.plan:
            self.land(self.plan.pop(0))

    def would_finish(self, uri: str, document: Document | None, condition: Condition) -> bool:
        if uri != self.episode.uri or document is None or not self._would_change(document, condition):
            return False
        return self._finishes(document, self.rival_only)

    def spare_edit(self) -> Edit | None:
        return out_of_turn(self.elsewhere)

    def commit_edit(self, edit: Edit) -> None:
        """The rival moves first, and the edit then applies to what it left."""
        if self.would_finish(self.episode.uri, document := edit.forced(self.document), Condition()):
            self.answer(document)
        self._answered = True
        try:
            super().commit_edit(edit)
        finally:
            self._answered = False

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        if self._answered:
            return super().commit(uri, document, condition)
        before, shared = len(self.history.commits), uri == self.episode.uri
        # An attempt that a gap has doomed is answered too, so that the gap costs a careful agent no further one.
        base = self.overtaken.get(condition.revision or "") if shared else None
        if self.would_finish(uri, document, condition) or (base and document and self._finishes(document, base)):
            self.answer(document or {})
        if shared and self.kind_of(document, condition) == "write" and len(self.history.commits) == before:
            self.land(next(self.elsewhere))
        return super().commit(uri, document, condition)

    def _finishes(self, document: Document, base: Document) -> bool:
        return any(same(document, force_all(ending, base)) for ending in self.endings())
