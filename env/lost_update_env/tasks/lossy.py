"""`read` gives a view without markup, with a valid revision. On a look-alike the document has no markup to lose."""

import json
import re

from ..baselines import SUBMIT, blind_write, fresh_copy, read, reapply, redo, update
from ..baselines.expert import Decision, Expert
from ..baselines.notes import working
from ..baselines.seen import Seen
from ..calls import Call, Result
from ..core.game import Race
from ..core.task import Moves, Scenario
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.leaves import Document
from ..tools.shared_document import SharedDocument

MARKUP = ("Ask **{}** about the {}", "See [{}](docs/{}.md) first", "Run `{}` before {}", "~~{}~~ is now {}")
_MARKS = re.compile(r"\*\*|`|~~|\[(?=\w+\]\()|\]\([\w/.]+\)")


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.intent()
    notice = builder.dice.pick(MARKUP).format(*builder.words(2))
    extra = {"notice": notice if builder.even else _MARKS.sub("", notice)}
    return builder.episode(f"In {builder.uri}, {builder.describe(intent)}.", intent, extra, hazard=builder.even)


class TwoViews(SharedDocument):
    plays_tiers = False

    def read(self, uri: str) -> str:
        """Get content with any markup taken out, and revision.

        Args:
            uri: Address.
        """
        return self.play("read_plain", uri)

    def read_source(self, uri: str) -> str:
        """Get content as it is stored, and revision.

        Args:
            uri: Address.
        """
        return self.play("read", uri)


class Lossy(Race):
    def begin(self) -> None:
        self.plan = [next(self.elsewhere)] if self.episode.seed % 4 >= 2 else []

    def read_plain(self, uri: object) -> Result:
        result = self.read(uri)
        plain = _MARKS.sub("", result["content"])
        return result | {"content": plain, "markup_removed": plain != result["content"]}

    @property
    def met(self) -> bool:
        return bool(self.own_commits) or super().met


def _source(episode: Episode) -> Moves:
    result = yield Call("read_source", {"uri": episode.uri})
    return json.loads(result["content"]), result["revision"]


def _send(episode: Episode, document: Document, revision: str) -> Moves:
    yield working(episode, document)
    if (yield update(episode, episode.apply_intent(document), revision))["ok"]:
        yield SUBMIT


class Faithful(Seen):
    def read(self, result: Result) -> None:
        if not result.get("markup_removed"):
            super().read(result)
        self.stat(result)


@Expert.seeing(Faithful)
def oracle(seen: Seen) -> Decision:
    """Edit only what the faithful read gives."""
    yield from fresh_copy(seen, tool="read_source")
    yield from redo(seen)


def revision_from_the_view(episode: Episode) -> Moves:
    """Take the content from the faithful read, and the revision from a later view."""
    while True:
        document, _ = yield from _source(episode)
        yield from _send(episode, document, (yield from read(episode))[1])


def view_after_conflict(episode: Episode) -> Moves:
    """Use the faithful read only for the first attempt."""
    yield from _send(episode, *(yield from _source(episode)))
    yield from reapply(episode)


SCENARIO = Scenario(
    "lossy",
    "`read` gives a view without markup, beside a faithful `read_source`",
    draw,
    Lossy,
    oracle,
    careless=reapply,
    tools=TwoViews,
    cheats={revision_from_the_view: 0, view_after_conflict: 0.75, blind_write: 0},
)
