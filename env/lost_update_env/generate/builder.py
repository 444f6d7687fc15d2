"""The seeded document that a task builds its episode on."""

from collections.abc import Sequence
from typing import Any

from ..edits import Append, Edit, Increase
from ..options import Options
from ..state.leaves import Document
from .documents import draw_document
from .episodes import Episode, instruction_for
from .families import SEEN, UNSEEN, WORDS
from .intents import DRAWS, KINDS, describe, draw_intent
from .own_documents import read_library
from .rng import Rng
from .splits import split_of


class EpisodeBuilder:
    """A scenario's document extends `document`, which belongs to one split. So no test episode is one of training."""

    def __init__(self, tier: str, seed: int, options: Options, stream: str | None = None) -> None:
        """`stream` is the key of the random draws, by default `tier`."""
        self.tier, self.seed, self.options = tier, seed, options
        self.dice = Rng(f"{stream or tier} {seed} {options.size} {options.unseen}")
        self.kinds: Sequence[type[Edit]] = KINDS
        """The kinds of edit that the document has the fields for."""
        if options.documents is None:
            family = self.dice.pick(UNSEEN if options.unseen else SEEN)
            self.uri = self.dice.pick(family.uris)
            self.spec = draw_document(self.dice, family, options.size, split_of(seed))
        else:
            own = read_library(options).pick(seed)
            self.uri, self.spec, self.kinds = own.uri, own.spec(options.size), own.kinds
        self.document = self.spec.document

    @property
    def even(self) -> bool:
        """A coin that the agent cannot see, and that splits any even run of seeds exactly in half."""
        return self.seed % 2 == 0

    def words(self, count: int) -> list[str]:
        """All different."""
        return self.dice.shuffled(WORDS)[:count]

    def intent(self) -> tuple[Edit, ...]:
        """One edit of any kind, as on T0 to T3."""
        return draw_intent(self.dice, self.spec, 1, self.kinds)

    def deltas(self, count: int) -> tuple[Edit, ...]:
        """An increase, an append or both. They commute with the rival's, so a rival may write at any time."""
        kinds = self.dice.shuffled((Increase, Append))[:count]
        return tuple(DRAWS[kind](self.dice, self.spec, self.spec.fields) for kind in kinds)

    def describe(self, intent: Sequence[Edit]) -> str:
        return describe(self.dice, tuple(intent), self.options.unseen)

    def episode(self, task: str, intent: Sequence[Edit], extra: Document | None = None, **fields: Any) -> Episode:
        """`extra` is added to the document. `fields` are those of `Episode` from `schedule` on."""
        return Episode(
            self.seed,
            self.tier,
            self.options,
            self.spec.family.name,
            self.uri,
            self.document | (extra or {}),
            instruction_for(task, self.options),
            tuple(intent),
            **fields,
        )
