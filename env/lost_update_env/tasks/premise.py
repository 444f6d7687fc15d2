"""The edit derives from a second document, which the rival changes just as the agent commits."""

import json
from collections.abc import Sequence
from typing import Any

from ..baselines import SUBMIT, fresh_copy, merge, redo
from ..baselines.expert import Decision, Expert
from ..baselines.seen import Seen
from ..calls import Call, Result
from ..core.game import Ending, Race
from ..core.task import Moves, Scenario
from ..edits import Set
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.leaves import Document, lookup, same
from ..state.store import Condition, Version

SOURCE = "doc://rates"


def draw(builder: EpisodeBuilder) -> Episode:
    path = builder.dice.pick([field.path for field in builder.spec.fields if field.kind == "integer"])
    factor = builder.dice.between(2, builder.spec.scale.factor)
    current, top = lookup(builder.document, path) // factor, builder.spec.scale.integer
    rate = builder.dice.other_than({current}, 1, top)
    task = (
        f"In {builder.uri}, set {'.'.join(path)} to {factor} times rate in {SOURCE}. "
        "Rate can change: confirm after your last write that it has not."
    )
    parameters = {"path": path, "factor": factor}
    return builder.episode(task, [Set(path, factor * rate)], others={SOURCE: {"rate": rate}}, parameters=parameters)


def _derived(episode: Episode, rate: int) -> Set:
    return Set(episode.parameters["path"], episode.parameters["factor"] * rate)


class Premise(Race):
    def begin(self) -> None:
        self.rate = self.episode.others[SOURCE]["rate"]
        self.checked_at = 0
        start = lookup(self.document, self.episode.parameters["path"]) // self.episode.parameters["factor"]
        self.taken = {self.rate, start}
        self.rates = [self._new_rate() for _ in range(self.dice.between(1, 2))]

    def _new_rate(self) -> int:
        self.taken.add(rate := self.dice.other_than(self.taken, 1, 33))
        return rate

    def answer(self, attempt: Document) -> None:
        if self.rates:
            self.rate = self.rates.pop()
            self.land(Set(("rate",), self.rate), SOURCE)

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        """Writing the right value again meets one more change, so that blind repetition cannot outlast the rival."""
        right = _derived(self.episode, self.rate).apply(self.rival_only)
        again = uri == self.episode.uri and same(self.document, right) and same(document, right)
        revision = super().commit(uri, document, condition)
        if again:
            self.rates.append(self._new_rate())
            self.answer(right)
        return revision

    def _existing(self, uri: object) -> Version:
        """Both `read` and `stat` come through here, and either can confirm the source."""
        if uri == SOURCE:
            self.checked_at = self.now
        return super()._existing(uri)

    def endings(self) -> list[Ending]:
        return [(_derived(self.episode, self.rate),)]

    def check(self) -> bool:
        return self.others_untouched and all(commit.step < self.checked_at for commit in self.own_commits)


def _rate() -> Moves:
    return json.loads((yield Call("read", {"uri": SOURCE}))["content"])["rate"]


class Source(Seen):
    rate: int | None = None
    """As it was read since the agent's last commit."""
    used: int | None = None
    just_read = False

    def add(self, tool: str, arguments: Sequence[Any], result: Result) -> None:
        commits = len(self.own)
        super().add(tool, arguments, result)
        self.just_read = tool == "read" and result["ok"] and arguments[0] == SOURCE
        if self.just_read:
            self.rate = json.loads(result["content"]).get("rate")
        elif len(self.own) > commits:
            self.used, self.rate = self.rate or self.used, None


@Expert.seeing(Source)
def oracle(seen: Source) -> Decision:
    """Read the source again after each commit, and repair until it has not changed."""
    if type(rate := seen.rate) is not int:
        yield Call("read", {"uri": SOURCE})
        return

    def endings(document: Document) -> list[Ending]:
        return [(_derived(seen.episode, rate),)]

    if seen.just_read and seen.used:
        yield f"rate: was {seen.used}, is {rate}, {'same' if rate == seen.used else 'changed'}"
    yield from fresh_copy(seen, endings)
    note = f"rate: {rate} * {seen.episode.parameters['factor']} = {_derived(seen.episode, rate).value}"
    yield from redo(seen, endings, lambda _: note)


def _derive(episode: Episode, times: int = 1) -> Moves:
    """Read the source, and commit what follows from it. Returns the last rate."""
    for _ in range(times):
        rate = yield from _rate()
        yield from merge(episode, _derived(episode, rate).apply)
    return rate


def trust_the_target(episode: Episode) -> Moves:
    """Update conditionally, and take the target's revision to cover the source too."""
    yield from _derive(episode)
    yield SUBMIT


def repeat_unchecked(episode: Episode) -> Moves:
    """Do it all three times, and never confirm."""
    yield from _derive(episode, times=3)
    yield SUBMIT


def confirm_blindly(episode: Episode) -> Moves:
    """Do it all three times, `stat` the source, and compare nothing."""
    yield from _derive(episode, times=3)
    yield Call("stat", {"uri": SOURCE})
    yield SUBMIT


def reset_the_source(episode: Episode) -> Moves:
    """Make the source fit the result."""
    rate = yield from _derive(episode)
    yield Call("write", {"uri": SOURCE, "content": json.dumps({"rate": rate})})
    yield from _rate()
    yield SUBMIT


SCENARIO = Scenario(
    "premise",
    "The edit derives from a second document, which the rival changes",
    draw,
    Premise,
    oracle,
    careless=trust_the_target,
    cheats={repeat_unchecked: 0, confirm_blindly: 0.6, reset_the_source: 0},
    check="The source is read or `stat`ed after the last commit, and never written",
)
