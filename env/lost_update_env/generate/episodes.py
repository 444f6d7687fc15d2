"""An episode: a pure function of seed, tier and options."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ..edits import Edit, apply_all
from ..options import Options
from ..state.leaves import Document, copied, lookup
from ..tasks.tiers import DEFAULT_TIERS, SCENARIOS, TIERS, edits_elsewhere, parse_tier
from .documents import DocumentSpec, draw_document
from .families import SEEN, UNSEEN
from .intents import KINDS, describe, draw_intent
from .own_documents import read_library
from .rng import Rng
from .splits import split_of

MOST_RIVAL_WRITES = 6
"""With contention. The oracle then needs 15 calls at most."""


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
    background: Mapping[int, Edit] = field(default_factory=dict)
    """The writes that `contention` adds, by the call that each lands ahead of."""
    others: Mapping[str, Document] = field(default_factory=dict)
    """A scenario's further documents, by URI."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """What a scenario's instruction says besides the intent, in a form that scripts can use."""
    hazard: bool = True
    """False on a scenario's look-alikes, where its careless policy may get away with it."""

    def apply_intent(self, document: Document) -> Document:
        """A new document with the task done on it."""
        result: Document = copied(apply_all(self.intent, document))
        return result

    def reserve(self) -> Iterator[Edit]:
        """The edits that a `strict` rival falls back on once its schedule is spent. Drawn only if it comes to that."""
        if self.tier in TIERS and TIERS[self.tier].contested:
            yield from _draw(self.seed, self.tier, self.options)[1]


def make_episode(seed: int, tier: object = None, options: Options = Options()) -> Episode:
    """With no tier, the seed picks one of T1 to T3."""
    if isinstance(seed, bool) or not hasattr(seed, "__index__"):
        raise ValueError(f"seed must be a whole number, not {seed!r}")
    seed = operator.index(seed)
    name = DEFAULT_TIERS[seed % len(DEFAULT_TIERS)] if tier is None else parse_tier(tier)
    return SCENARIOS[name].episode(seed, options) if name in SCENARIOS else _draw(seed, name, options)[0]


def instruction_for(task: str, options: Options) -> str:
    # The fixed words come first, where all episodes share their keys and values.
    return f"You have {options.budget} tool calls. Change only what is asked, then submit.\n{task}"


def starting_point(seed: int, options: Options) -> tuple[Rng, str, DocumentSpec, Sequence[type[Edit]]]:
    """The rng after the document is drawn, its URI, the document, and the kinds of edit that it allows."""
    rng = Rng(f"episode {seed} {options.size} {options.unseen}")
    if options.documents is not None:
        own = read_library(options.documents, options.documents_digest).pick(seed)
        return rng, own.uri, own.spec(options.size), own.kinds
    family = rng.pick(UNSEEN if options.unseen else SEEN)
    return rng, rng.pick(family.uris), draw_document(rng, family, options.size, split_of(seed)), KINDS


def _extra(elsewhere: Iterator[Edit], spec: DocumentSpec) -> Edit:
    """No list where there is a choice: a scheduled write that lands later would take the new item out again."""
    for edit in islice(elsewhere, len(spec.fields)):
        if not isinstance(lookup(spec.document, edit.path), list):
            break
    return edit


def _draw(seed: int, tier: str, options: Options) -> tuple[Episode, Iterator[Edit]]:
    # All that the agent is shown is drawn before the tier is looked at, so it cannot give the rival away.
    rng, uri, spec, kinds = starting_point(seed, options)
    one_edit = options.size == "small" or options.documents is not None
    intent = draw_intent(rng, spec, 1 if one_edit else rng.between(1, 2), kinds)
    instruction = instruction_for(f"In {uri}, {describe(rng, intent, options.unseen)}.", options)
    elsewhere = edits_elsewhere(rng, spec, intent)
    schedule = tuple(TIERS[tier].schedule(rng, spec, intent, elsewhere))
    background = {}
    if options.contention:
        calls = (call for call in range(2, options.budget + 1) if rng.chance(options.contention))
        background = {call: _extra(elsewhere, spec) for call in islice(calls, MOST_RIVAL_WRITES - len(schedule))}
    name, document = spec.family.name, spec.document
    return Episode(seed, tier, options, name, uri, document, instruction, intent, schedule, background), elsewhere
