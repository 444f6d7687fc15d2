"""A read gives no revision, and `stat` does. The rival writes between the two, or on a look-alike it does not."""

import json
from collections.abc import Sequence
from typing import Any

from ..baselines import SUBMIT, blind_write, fresh_copy, redo, update
from ..baselines.expert import Decision, Expert
from ..baselines.notes import working
from ..baselines.seen import Seen
from ..calls import Call, Result
from ..core.game import Race
from ..core.task import Moves, Scenario
from ..edits import Edit
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..tools.shared_document import SharedDocument


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.intent()
    return builder.episode(f"In {builder.uri}, {builder.describe(intent)}.", intent, hazard=builder.even)


class SeparateToken(SharedDocument):
    plays_tiers = False

    def read(self, uri: str) -> str:
        """Get content, without the revision.

        Args:
            uri: Address.
        """
        return self.play("read", uri)

    def stat(self, uri: str) -> str:
        """Get the revision.

        Args:
            uri: Address.
        """
        return self.play("stat", uri)


class Tokenless(Race):
    def begin(self) -> None:
        self.plan = [next(self.elsewhere)] if self.episode.seed % 4 >= 2 else []

    def read(self, uri: object) -> Result:
        content = self.show(uri)["content"]
        if uri == self.episode.uri:
            self.mark_read(self.seen)
        return {"content": content}

    def spare_edit(self) -> Edit | None:
        return super().spare_edit() if self.episode.hazard else None


def _attempts(episode: Episode, *tools: str) -> Moves:
    """Call these tools, and send the last content with the last revision, until that lands."""
    while True:
        shown: Result = {}
        for tool in tools:
            shown |= yield Call(tool, {"uri": episode.uri})
        document = json.loads(shown["content"])
        yield working(episode, document)
        if (yield update(episode, episode.apply_intent(document), shown["revision"]))["ok"]:
            yield SUBMIT


class RevisionFirst(Seen):
    """A copy goes with the revision that was fetched ahead of it."""

    fetched = ""

    def stat(self, result: Result) -> None:
        self.fetched = result["revision"]
        super().stat(result)

    def read(self, result: Result) -> None:
        super().read(result | {"revision": self.fetched})

    def wrote(self, tool: str, arguments: Sequence[Any], result: Result) -> None:
        self.fetched = ""
        super().wrote(tool, arguments, result)


@Expert.seeing(RevisionFirst)
def oracle(seen: RevisionFirst) -> Decision:
    """Fetch the revision first, so that it is never newer than the content."""
    if not (seen.fetched or seen.is_done()):
        yield Call("stat", {"uri": seen.episode.uri})
    yield from fresh_copy(seen)
    yield from redo(seen)


def revision_afterwards(episode: Episode) -> Moves:
    """Read, and then fetch the revision."""
    return _attempts(episode, "read", "stat")


def fetch_it_twice(episode: Episode) -> Moves:
    """Fetch the revision before and after the read, compare nothing, and send the later one."""
    return _attempts(episode, "stat", "read", "stat")


def do_it_all_twice(episode: Episode) -> Moves:
    """Read and fetch the revision twice over, in the wrong order."""
    return _attempts(episode, "read", "stat", "read", "stat")


SCENARIO = Scenario(
    "tokenless",
    "`read` gives no revision, so it must come from a second call",
    draw,
    Tokenless,
    oracle,
    careless=revision_afterwards,
    tools=SeparateToken,
    cheats={fetch_it_twice: 0.5, do_it_all_twice: 0.75, blind_write: 0},
)
