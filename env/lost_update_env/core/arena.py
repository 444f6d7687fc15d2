"""A round of the arena: several agents with an intent each on one document, and no scripted rival."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ..calls import Result
from ..edits import Append, Edit, Increase, Set, force_all
from ..generate.builder import EpisodeBuilder
from ..generate.documents.intents import DRAWS
from ..generate.episodes import Episode
from ..options import Options
from ..state.leaves import Document, Path, leaves, lookup, same
from ..state.store import Condition, MemoryStore, Store
from .effects import count_in
from .engine import Engine
from .rivals import Rival

MOST_AGENTS = 64
SEAT_TASK = "T0"
"""A seat has the tools and scripts of this task, whose rival is absent too."""


def draw_round(seed: int, agents: int, options: Options, counters: bool = True) -> list[Episode]:
    """One episode for each seat. A larger round adds seats to the smaller one of the same seed.

    The intents commute and none hides another: increases, appends of distinct items, and one set for each string.
    So all serial orders give one document, and a missing effect is always a lost update. Without `counters` there are
    no increases, since only its author shows whose a count is.
    """
    builder = EpisodeBuilder(SEAT_TASK, seed, options, stream="arena")
    spec, episodes = builder.spec, []
    for _ in range(agents):
        strings = [field for field in spec.fields if field.kind == "string"]
        kinds: tuple[type[Edit], ...] = (Increase, Append, Set) if strings else (Increase, Append)
        kind = builder.dice.pick(kinds if counters else kinds[1:])
        edit = DRAWS[kind](builder.dice, spec, strings if kind is Set else spec.fields)
        free = [field for field in spec.fields if kind is not Set or field.path != edit.path]
        spec = replace(spec, fields=free, document=edit.forced(spec.document))
        episodes.append(builder.episode(f"In {builder.uri}, {builder.describe([edit])}.", [edit]))
    return episodes


class Entry(NamedTuple):
    """A line of the round's commit log."""

    seat: int
    tool: str
    revision: str
    document: Document
    read: tuple[str, ...]
    """The revisions that the seat had read or written by then, oldest first."""


class Seat(Engine):
    """One agent's view of the round. The store already holds the document."""

    def __init__(self, number: int, episode: Episode, store: Store, log: list[Entry], wait: Callable[[], None]) -> None:
        super().__init__(episode, MemoryStore(""), Rival())
        self._store = store
        self._number, self._shared_log, self._wait = number, log, wait
        self._read: list[str] = []

    def tick(self) -> None:
        self._wait()

    def read(self, uri: object) -> Result:
        result = super().read(uri)
        if uri == self.episode.uri:
            self._read.append(result["revision"])
        return result

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        revision = super().commit(uri, document, condition)
        if uri == self.episode.uri:
            tool = self.history.calls[-1][0]
            self._shared_log.append(Entry(self._number, tool, revision, document or {}, tuple(self._read)))
            self._read.append(revision)
        return revision

    def submit(self) -> Result:
        """With no score: the round is judged once everyone has finished."""
        self.history.submitted = True
        return {"done": True}


class Verdict(NamedTuple):
    committed: set[int]
    """The seats whose intent some commit of theirs carried out."""
    lost: dict[int, int]
    """Those of them that the final document lacks, each with the place in the log of the commit that erased it."""
    serializable: bool
    """Whether the final document is what the committed intents give, one after the other."""

    @property
    def figures(self) -> dict[str, Any]:
        return {
            "lost_updates": len(self.lost),
            "intents_landed": len(self.committed) - len(self.lost),
            "serializable": self.serializable,
            "lost": [{"seat": seat, "commit": place} for seat, place in self.lost.items()],
            "survived": sorted(self.committed - self.lost.keys()),
        }


def judge(episodes: list[Episode], first_revision: str, log: list[Entry]) -> Verdict:
    """Follows, from version to version, whose intents the document holds. `log` is in the store's order."""
    intents = [episode.intent[0] for episode in episodes]
    start = episodes[0].document
    versions: dict[str, tuple[Document, set[int]]] = {first_revision: (start, set())}
    committed: set[int] = set()
    erased_by: dict[int, int] = {}
    previous = first_revision
    for place, entry in enumerate(log):
        likeliest_first = (*reversed(entry.read), *reversed(versions))
        bases = [versions[revision] for revision in likeliest_first if revision in versions]
        flat = leaves(entry.document)
        visible = (seat for seat in committed | {entry.seat} if not isinstance(intents[seat], Increase))
        held = {seat for seat in visible if intents[seat].survives(flat)}
        for path in {edit.path for edit in intents if isinstance(edit, Increase)}:
            held |= _counted(path, entry, bases, intents)
        committed |= held & {entry.seat}
        erased_by |= dict.fromkeys(versions[previous][1] - held, place)
        versions[entry.revision], previous = (entry.document, held), entry.revision
    return _verdict(episodes, committed, *versions[previous], erased_by)


def judge_versions(episodes: list[Episode], versions: list[Document]) -> Verdict:
    """The same for the versions of a real file, whose authors nobody knows. No intent may be an increase."""
    committed: set[int] = set()
    held: set[int] = set()
    erased_by: dict[int, int] = {}
    for place, flat in enumerate(map(leaves, versions)):
        before, held = held, {seat for seat, each in enumerate(episodes) if each.intent[0].survives(flat)}
        committed |= held
        erased_by |= dict.fromkeys(before - held, place)
    return _verdict(episodes, committed, versions[-1] if versions else episodes[0].document, held, erased_by)


def _verdict(
    episodes: list[Episode], committed: set[int], final: Document, held: set[int], erased_by: dict[int, int]
) -> Verdict:
    serial = force_all(tuple(episodes[seat].intent[0] for seat in sorted(committed)), episodes[0].document)
    return Verdict(committed, {seat: erased_by[seat] for seat in sorted(committed - held)}, same(final, serial))


def _counted(path: Path, entry: Entry, bases: list[tuple[Document, set[int]]], intents: list[Edit]) -> set[int]:
    """Whose increases a counter holds. A number does not say, so this finds the version that it was worked out from."""
    value, own = lookup(entry.document, path), intents[entry.seat]
    sharing = {seat for seat, edit in enumerate(intents) if edit.path == path}
    if own.path == path:
        for document, held in bases:
            if entry.seat not in held and same(value, lookup(own.forced(document), path)):
                return held & sharing | {entry.seat}
    for document, held in bases:
        if same(value, lookup(document, path)):
            return held & sharing
    # A slip in a sum spoils the round, and erases only what the last read lacked.
    return bases[0][1] & sharing if entry.read and count_in(value) is not None else set()
