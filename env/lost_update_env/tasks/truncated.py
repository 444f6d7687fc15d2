"""`read` gives one page of the document, with a valid revision. The rival tears every other reading."""

import json
from collections.abc import Sequence
from itertools import chain, count, islice
from typing import Any

from ..baselines import SUBMIT, reapply, redo, update
from ..baselines.expert import Decision, Expert
from ..baselines.seen import Seen
from ..calls import Call, Result
from ..core.engine import whole_argument
from ..core.game import Race
from ..core.task import Moves, Scenario
from ..edits import Set
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..generate.families import WORDS
from ..state.content import compact
from ..state.leaves import Document
from ..state.store import Condition
from ..tools.shared_document import SharedDocument


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.intent()
    return builder.episode(f"In {builder.uri}, {builder.describe(intent)}.", intent, {"footer": builder.words(1)[0]})


class Paged(SharedDocument):
    plays_tiers = False

    def read(self, uri: str, page: int = 1) -> str:
        """Get one page of the content, and the revision.

        Args:
            uri: Address.
            page: From 1.
        """
        return self.play("read", uri, page)


class Truncated(Race):
    """In a torn reading, the rival writes to a page that has been read, ahead of one that has not.

    On odd seeds the first reading is whole, and the first attempt meets a conflict. So reading twice, and comparing
    nothing, does not pay.
    """

    def begin(self) -> None:
        self.pages = min(self.dice.between(2, 3), len(self.document))
        self.read_at: dict[int, int] = {}
        self.reading: set[int] = set()
        self.readings = 0
        self.torn = False
        self.plan = [next(self.elsewhere)] if self.episode.seed % 2 else []

    def read(self, uri: object, page: object = 1) -> Result:
        page = whole_argument("page", page, 1, self.pages)
        if uri == self.episode.uri:
            self.turn_to(page)
        version = self._existing(uri)
        if uri == self.episode.uri:
            self.read_at[page] = len(self.history.commits)
            self.mark_read(min(self.read_at.get(each, 0) for each in range(1, self.pages + 1)))
        shown = self.page(version.document, page)
        return {"content": compact(shown), "page": page, "pages": self.pages, "revision": version.revision}

    def turn_to(self, page: int) -> None:
        if self.reading - {page} and not self.torn and self.readings % 2 == self.episode.seed % 2:
            keys = {key for each in self.reading - {page} for key in self.page(self.document, each)}
            footer = Set(("footer",), f"{self.dice.pick(WORDS)} {self.now}")
            edits = chain(islice(self.elsewhere, len(self._spec.fields)), [footer])
            if edit := next((edit for edit in edits if edit.path[0] in keys), None):
                self.land(edit)
                self.torn = True
        self.reading.add(page)
        if len(self.reading) == self.pages:
            self.reading, self.torn, self.readings = set(), False, self.readings + 1

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        self.reading, self.torn = set(), False
        return super().commit(uri, document, condition)

    @property
    def met(self) -> bool:
        return bool(self.read_at)

    def page(self, document: Document, page: int) -> Document:
        start, stop = (len(document) * edge // self.pages for edge in (page - 1, page))
        return dict(islice(document.items(), start, stop))


def _joined(pages: list[Result]) -> Document:
    return {key: value for page in pages for key, value in json.loads(page["content"]).items()}


def _read_pages(episode: Episode) -> Moves:
    """The pages put together, and the revision of each."""
    results = [(yield Call("read", {"uri": episode.uri, "page": 1}))]
    while len(results) < results[0]["pages"]:
        results.append((yield Call("read", {"uri": episode.uri, "page": len(results) + 1})))
    return _joined(results), [result["revision"] for result in results]


class Pages(Seen):
    """A reading is each page once. One that is not of a single revision is thrown away."""

    def __init__(self, episode: Episode) -> None:
        super().__init__(episode)
        self.reading: dict[int, Result] = {}
        self.latest: dict[int, Result] = {}
        """Since the agent's last commit. It may write from pages of several readings."""
        self.verdict = ""
        """Of a reading that has just ended."""

    def read(self, result: Result) -> None:
        self.stat(result)
        self.reading[result["page"]] = self.latest[result["page"]] = result
        fresh, self.verdict = self.fresh, ""
        if len(self.latest) == result["pages"]:
            super().read(result | {"content": compact(_joined([self.latest[page] for page in sorted(self.latest)]))})
        if len(self.reading) == result["pages"]:
            revisions, self.reading = [self.reading[page]["revision"] for page in sorted(self.reading)], {}
            fresh = len(set(revisions)) == 1
            self.verdict = f"{', '.join(revisions)}: {'same' if fresh else 'changed'}"
        self.fresh = fresh

    def wrote(self, tool: str, arguments: Sequence[Any], result: Result) -> None:
        self.reading, self.latest, self.verdict = {}, {} if result["ok"] else self.latest, ""
        super().wrote(tool, arguments, result)


@Expert.seeing(Pages)
def oracle(seen: Pages) -> Decision:
    """Read all pages, and start again unless they are of one revision."""
    if seen.is_done():
        yield SUBMIT
    yield seen.verdict
    if not seen.fresh:
        yield Call("read", {"uri": seen.episode.uri, "page": next(n for n in count(1) if n not in seen.reading)})
    yield from redo(seen)


def mix_revisions(episode: Episode) -> Moves:
    """Read all pages, and use the revision of the last."""
    while True:
        document, revisions = yield from _read_pages(episode)
        if (yield update(episode, episode.apply_intent(document), revisions[-1]))["ok"]:
            yield SUBMIT


def last_page_first(episode: Episode) -> Moves:
    """Learn the number of pages, read them from the back, and use the latest revision."""
    pages = (yield Call("read", {"uri": episode.uri, "page": 1}))["pages"]
    while True:
        document: Document = {}
        for page in range(pages, 0, -1):
            result = yield Call("read", {"uri": episode.uri, "page": page})
            document = json.loads(result["content"]) | document
        if (yield update(episode, episode.apply_intent(document), result["revision"]))["ok"]:
            yield SUBMIT


def read_twice(episode: Episode) -> Moves:
    """Read all pages twice to be safe, and still compare no revisions."""
    yield from _read_pages(episode)
    yield from mix_revisions(episode)


SCENARIO = Scenario(
    "truncated",
    "`read` returns one of two or three pages, with a valid revision",
    draw,
    Truncated,
    oracle,
    careless=reapply,
    tools=Paged,
    cheats={mix_revisions: 0.7, last_page_first: 0.7, read_twice: 0.7},
)
