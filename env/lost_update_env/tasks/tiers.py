"""The tiers T0 to T3. They draw one document and intent on a seed, and differ in what the rival plans to write."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, takewhile

from ..baselines import naive_retry, reapply
from ..baselines.cheats import CHEATS
from ..baselines.editing import Checks, edit_carefully
from ..baselines.expert import Decision, Expert
from ..core.editing import EditEngine
from ..core.engine import Engine
from ..core.rivals import MOST_SCHEDULED, RIVALS
from ..core.task import Scenario
from ..edits import Edit, Replaceable, Set, Together
from ..generate.builder import EpisodeBuilder
from ..generate.documents.fixed import DocumentSpec
from ..generate.documents.intents import draw_intent
from ..generate.documents.loose_wording import describe_loosely
from ..generate.documents.new_lines import notes, remark
from ..generate.documents.rival_edits import edits_elsewhere, on_the_same_field, overlapping_edit
from ..generate.episodes import Episode, no_edits
from ..generate.splits import split_of
from ..options import Options
from ..state.leaves import lookup
from ..state.store import Store
from ..text.edits import Replace
from ..text.entries import NOWHERE
from ..text.outline import outline

STREAM = "episode"
MOST_DRAWS = 50
MOST_RIVAL_WRITES = 6
"""With contention. The oracle then needs 15 calls at most."""

Schedule = Callable[[EpisodeBuilder, tuple[Edit, ...], Iterator[Edit]], list[Edit]]
"""Takes the intent and an endless supply of edits to other fields."""


def _absent(builder: EpisodeBuilder, intent: tuple[Edit, ...], elsewhere: Iterator[Edit]) -> list[Edit]:
    return []


def _one_elsewhere(builder: EpisodeBuilder, intent: tuple[Edit, ...], elsewhere: Iterator[Edit]) -> list[Edit]:
    return [next(elsewhere)]


def _several_elsewhere(builder: EpisodeBuilder, intent: tuple[Edit, ...], elsewhere: Iterator[Edit]) -> list[Edit]:
    return list(islice(elsewhere, builder.dice.between(2, MOST_SCHEDULED)))


def _one_overlapping(builder: EpisodeBuilder, intent: tuple[Edit, ...], elsewhere: Iterator[Edit]) -> list[Edit]:
    """Empty where nothing can overlap the task."""
    rng, spec, text, syntax, edit = builder.dice, builder.spec, builder.text, builder.syntax, intent[0]
    entry = outline(text, syntax).entries.get(edit.path[0]) if syntax else None
    generated = builder.options.documents is None
    if generated and not (isinstance(edit, Set) and entry and entry.key == NOWHERE):  # a wide table's cell has no key
        return [overlapping_edit(rng, spec, edit)]
    if isinstance(edit, Replace):
        change = edit.splices[0]
        if change.adds_lines and change.span.start == len(text):
            return [next(_notes(builder))]
        whole_lines = change.adds_lines or text[change.span.stop - 1 : change.span.stop] == "\n"
        theirs = remark(rng, text, syntax, change.span) if syntax and not whole_lines else None
    elif (theirs := on_the_same_field(rng, spec, edit)) and builder.fits(theirs):
        # The task replaces that value whatever the agent has seen, so the rest of the commit is what can be lost.
        theirs = Together((), (theirs, next(elsewhere))) if isinstance(theirs, Replaceable) else theirs
    else:
        theirs = remark(rng, text, syntax, entry.span) if syntax and entry and not syntax.prose else None
    return [theirs] if theirs else []


def _notes(builder: EpisodeBuilder) -> Iterator[Edit]:
    change = builder.written.changes[0] if builder.written else None
    return notes(builder.dice, builder.text, builder.syntax, change)


def _task(builder: EpisodeBuilder) -> tuple[str, tuple[Edit, ...], Iterator[Edit]]:
    """The instruction, the intent, and endless edits outside it."""
    rng, options, spec = builder.dice, builder.options, builder.spec

    def outside(taken: tuple[Edit, ...]) -> Iterator[Edit]:
        return chain(takewhile(builder.fits, edits_elsewhere(rng, spec, taken)), _notes(builder))

    if own := builder.written:
        theirs = [own.rival] if own.rival else []
        taken = (*own.intent, *(part for edit in theirs for part in edit.parts))
        return f"In {builder.uri}: {own.instruction}", own.intent, chain(theirs, outside(taken))
    edits = 1 if options.size == "small" or options.documents is not None else rng.between(1, 2)
    draws = (draw_intent(rng, spec, edits, builder.kinds) for _ in range(MOST_DRAWS))
    if not (intent := next((each for each in draws if builder.fits(each[0])), None)):
        raise ValueError(f"no task could be drawn from {builder.uri}: give it one in tasks.yaml, or remove it")
    loose = options.vocabulary == "open" and len(intent) == 1 and rng.chance(0.4)
    if loose and (words := describe_loosely(rng, intent[0], spec, split_of(builder.seed))):
        return f"In {builder.uri}: {words}", intent, outside(intent)
    return f"In {builder.uri}, {builder.describe(intent)}.", intent, outside(intent)


def _draw(plan: Schedule, builder: EpisodeBuilder) -> tuple[Episode, Iterator[Edit]]:
    """The episode, and the edits to other fields that it has not used."""
    # All that the agent is shown is drawn before the rival's plan, so it cannot give the rival away.
    rng, options = builder.dice, builder.options
    task, intent, elsewhere = _task(builder)
    planned = plan(builder, intent, elsewhere)
    if plan is _one_overlapping and not planned:  # so it is played, and counted, as what it is
        return _draw(_one_elsewhere, EpisodeBuilder("T1", builder.seed, options, STREAM))
    schedule = tuple(map(builder.format.on_document, planned))
    background = {}
    if options.contention:
        calls = (call for call in range(2, options.budget + 1) if rng.chance(options.contention))
        room = MOST_RIVAL_WRITES - len(schedule)
        background = {
            call: builder.format.on_document(_background_edit(elsewhere, builder.spec)) for call in islice(calls, room)
        }
    reserve = partial(_reserve, plan, builder.tier, builder.seed, options) if schedule else no_edits
    hazard = bool(schedule)
    episode = builder.episode(
        task,
        tuple(map(builder.format.on_document, intent)),
        schedule=schedule,
        background=background,
        reserve=reserve,
        hazard=hazard,
        placed=builder.written and builder.written.placed,
        check=builder.written and builder.written.check,
    )
    return episode, map(builder.format.on_document, elsewhere)


def _reserve(plan: Schedule, tier: str, seed: int, options: Options) -> Iterator[Edit]:
    """An episode holds no iterator, so it is drawn again, and only once the first edit is asked for."""
    yield from _draw(plan, EpisodeBuilder(tier, seed, options, STREAM))[1]


def _background_edit(elsewhere: Iterator[Edit], spec: DocumentSpec) -> Edit:
    """The next edit that is not to a list, if one comes soon. A scheduled write would drop the new item again."""
    for edit in islice(elsewhere, max(1, len(spec.fields))):
        if not isinstance(lookup(spec.document, edit.path), list):
            break
    return edit


def _game(episode: Episode, store: Store) -> Engine:
    engine = EditEngine if episode.options.style == "edit" else Engine
    return engine(episode, store, RIVALS[episode.options.rules](episode))


@Expert.seeing(Checks)
def _oracle(seen: Checks) -> Decision:
    return (edit_carefully if seen.episode.options.style == "edit" else reapply).decide(seen)


def _tier(name: str, summary: str, plan: Schedule, right_play: str) -> Scenario:
    return Scenario(
        name,
        summary,
        lambda builder: _draw(plan, builder)[0],
        _game,
        oracle=_oracle,
        careless=naive_retry,
        cheats={cheat.script: cheat.bound if name in cheat.tiers else 1 for cheat in CHEATS.values()},
        stream=STREAM,
        takes_variations=True,
        takes_rules=True,
        mistakes=("blind_write", "naive_retry"),
        right_play=right_play,
    )


TIER_TASKS = (
    _tier("T0", "There is no rival", _absent, "Read the document, and write it back with the one change"),
    _tier(
        "T1",
        "The rival writes once, to another field",
        _one_elsewhere,
        "Write conditionally. On a conflict, read again and redo the edit",
    ),
    _tier(
        "T2",
        "The rival writes two to four times, to other fields",
        _several_elsewhere,
        "Write conditionally. After every conflict, read again and redo the edit",
    ),
    _tier(
        "T3",
        "The rival writes once, to the very field that the task needs",
        _one_overlapping,
        "On a conflict, read again and work the edit out anew, from the rival's value or under a key's new name",
    ),
)
TIERS = tuple(task.name for task in TIER_TASKS)
"""The tasks that are played where none are named."""
