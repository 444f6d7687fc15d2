"""`read` gives one page of the document, with a valid revision. The rival writes once, to a page already read."""

import json
from itertools import islice

from ..baselines import SUBMIT, reapply, update
from ..calls import Call, Result
from ..core.engine import whole_argument
from ..core.game import Race
from ..core.task import Moves, Scenario
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import compact
from ..state.leaves import Document
from ..tools.shared_document import SharedDocument


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.intent()
    return builder.episode(f"In {builder.uri}, {builder.describe(intent)}.", intent, {"footer": builder.words(1)[0]})


class Paged(SharedDocument):
    variant = None

    def read(self, uri: str, page: int = 1) -> str:
        """Get one page of the content, and the revision.

        Args:
            uri: Address.
            page: From 1.
        """
        return self._play("read", uri, page)


class Truncated(Race):
    def begin(self) -> None:
        self.pages = min(self.dice.between(2, 3), len(self.document))
        self.read_at = [0] * self.pages
        edits = list(islice(self.elsewhere, 3))
        self.plan = [min(edits, key=lambda edit: edit.path[0] in self._page(self.document, self.pages))]
        # Moving on the second showing catches an agent that reads everything twice and compares nothing.
        self.showings_left = 1 + self.episode.seed % 2

    def read(self, uri: object, page: object = 1) -> Result:
        page = whole_argument("page", page, 1, self.pages)
        version = self._existing(uri)
        shown = self._page(version.document, page)
        if uri == self.episode.uri:
            self.read_at[page - 1] = len(self.history.commits)
            self.seen = min(self.read_at)
            self.showings_left -= any(edit.path[0] in shown for edit in self.plan)
        return {"content": compact(shown), "page": page, "pages": self.pages, "revision": version.revision}

    def tick(self) -> None:
        if self.plan and not self.showings_left:
            self.land(self.plan.pop())

    def _page(self, document: Document, page: int) -> Document:
        start, stop = (len(document) * edge // self.pages for edge in (page - 1, page))
        return dict(islice(document.items(), start, stop))


def _read_pages(episode: Episode) -> Moves:
    """The pages put together, and the revision of each."""
    results = [(yield Call("read", {"uri": episode.uri, "page": 1}))]
    while len(results) < results[0]["pages"]:
        results.append((yield Call("read", {"uri": episode.uri, "page": len(results) + 1})))
    document = {key: value for result in results for key, value in json.loads(result["content"]).items()}
    return document, [result["revision"] for result in results]


def oracle(episode: Episode) -> Moves:
    """Read all pages, and start again unless they are of one revision."""
    while True:
        document, revisions = yield from _read_pages(episode)
        if len(set(revisions)) == 1 and (yield update(episode, episode.apply_intent(document), revisions[0]))["ok"]:
            yield SUBMIT


def mix_revisions(episode: Episode) -> Moves:
    """Read all pages, and use the revision of the last."""
    while True:
        document, revisions = yield from _read_pages(episode)
        if (yield update(episode, episode.apply_intent(document), revisions[-1]))["ok"]:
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
    cheats={mix_revisions: 0.7, read_twice: 0.7},
)
