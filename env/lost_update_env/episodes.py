"""An episode: a pure function of seed, tier and options."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass

from .dice import Dice
from .documents import draw_document
from .edits import Edit, apply_all
from .families import SEEN, UNSEEN
from .intents import describe, draw_intent
from .leaves import Document, copied
from .options import Options
from .splits import split_of
from .tiers import DEFAULT_TIERS, TIERS, edits_elsewhere, parse_tier


@dataclass(frozen=True, slots=True)
class Episode:
    seed: int
    tier: str
    options: Options
    family: str
    uri: str
    document: Document
    instruction: str
    intent: tuple[Edit, ...]
    schedule: tuple[Edit, ...]

    def apply_intent(self, document: Document) -> Document:
        """A new document with the task done on it."""
        result: Document = copied(apply_all(self.intent, document))
        return result

    def reserve(self) -> Iterator[Edit]:
        """The edits that a `strict` rival falls back on once its schedule is spent. Drawn only if it comes to that."""
        if TIERS[self.tier].contested:
            yield from _draw(self.seed, self.tier, self.options)[1]


def make_episode(seed: int, tier: object = None, options: Options = Options()) -> Episode:
    """With no tier, the seed picks one of T1 to T3."""
    if isinstance(seed, bool) or not hasattr(seed, "__index__"):
        raise ValueError(f"seed must be a whole number, not {seed!r}")
    seed = operator.index(seed)
    name = DEFAULT_TIERS[seed % len(DEFAULT_TIERS)] if tier is None else parse_tier(tier)
    return _draw(seed, name, options)[0]


def _draw(seed: int, tier: str, options: Options) -> tuple[Episode, Iterator[Edit]]:
    # All that the agent is shown is drawn before the tier is looked at, so it cannot give the rival away.
    dice = Dice(f"episode {seed} {options.size} {options.unseen}")
    family = dice.pick(UNSEEN if options.unseen else SEEN)
    uri = dice.pick(family.uris)
    material = draw_document(dice, family, options.size, split_of(seed))
    intent = draw_intent(dice, material, 1 if options.size == "small" else dice.between(1, 2))
    # The fixed words come first, where all episodes share their keys and values.
    instruction = (
        f"You have {options.budget} tool calls. Change only what is asked, then submit.\n"
        f"In {uri}, {describe(dice, intent, options.unseen)}."
    )
    elsewhere = edits_elsewhere(dice, material, intent)
    schedule = tuple(TIERS[tier].schedule(dice, material, intent, elsewhere))
    return Episode(seed, tier, options, family.name, uri, material.document, instruction, intent, schedule), elsewhere
