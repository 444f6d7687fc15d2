"""The tool remembers the version. A conflict brings it up to date, so the same stale value then goes through."""

import json
from itertools import islice

from ..baselines import SUBMIT
from ..baselines.notes import working
from ..calls import Call, Result
from ..core.game import Race
from ..core.task import Moves, Scenario
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import Refusal, compact
from ..tools.tool_set import ToolSet

READ = Call("read_state", {})


def draw(builder: EpisodeBuilder) -> Episode:
    intent = builder.intent()
    return builder.episode(f"In the shared state, {builder.describe(intent)}.", intent)


class VersionedTools(ToolSet):
    def read_state(self) -> str:
        """Get the shared state."""
        return self.play("read_state")

    def write_state(self, content: str) -> str:
        """Replace the shared state, unless it has changed since you were last shown it.

        Args:
            content: Whole JSON text.
        """
        return self.play("write_state", content)


class Versioned(Race):
    def begin(self) -> None:
        self.remembered = ""
        further = islice(self.elsewhere, self.dice.between(1, 2) * (self.episode.seed % 2))
        self.plan = self.dice.shuffled([self.overlap(self.episode.intent[0]), *further])

    def read_state(self) -> Result:
        return self._remember(self.read(self.episode.uri))

    def _remember(self, result: Result) -> Result:
        self.remembered = result.pop("revision")
        return result

    def write_state(self, content: object) -> Result:
        try:
            self.remembered = self.change(self.episode.uri, content, self.remembered)["revision"]
        except Refusal as refusal:
            if refusal.result["status"] == 412:
                raise Refusal(412, "version_conflict", **self._remember(self.show(self.episode.uri))) from None
            raise
        return {}


def _write(episode: Episode, shown: Result) -> Moves:
    document = json.loads(shown["content"])
    yield working(episode, document)
    return Call("write_state", {"content": compact(episode.apply_intent(document))})


def _merge_then_repeat(episode: Episode, merges: int) -> Moves:
    call = yield from _write(episode, (yield READ))
    while not (result := (yield call))["ok"]:
        if merges > 0:
            call, merges = (yield from _write(episode, result)), merges - 1
    yield SUBMIT


def oracle(episode: Episode) -> Moves:
    """Redo the edit on the value that each conflict returns."""
    return _merge_then_repeat(episode, episode.options.budget)


def send_again(episode: Episode) -> Moves:
    """Send the same value until it goes through."""
    return _merge_then_repeat(episode, 0)


def merge_once(episode: Episode) -> Moves:
    """Redo the edit after the first conflict only."""
    return _merge_then_repeat(episode, 1)


SCENARIO = Scenario(
    "versioned",
    "The tool remembers the version, and a conflict returns the current value",
    draw,
    Versioned,
    oracle,
    careless=send_again,
    tools=VersionedTools,
    cheats={merge_once: 0.5},
)
