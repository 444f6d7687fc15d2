"""The state is private, and changes come as numbered messages: one of them twice, and two in the wrong order."""

from collections.abc import Callable

from ..baselines import SUBMIT, read, write
from ..baselines.notes import worked_sum
from ..calls import Call, Result
from ..core.engine import text_argument
from ..core.game import Ending, Game
from ..core.operations import parse_operation, to_operation
from ..core.task import Moves, Scenario
from ..edits import Edit, Increase, Set, apply_all
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import Refusal
from ..state.leaves import lookup, same
from .parts.unguarded import Unguarded

Message = tuple[int, Edit]
PEERS = ("ada", "bo", "cy")


def draw(builder: EpisodeBuilder) -> Episode:
    path = builder.dice.pick([field.path for field in builder.spec.fields if field.kind == "integer"])
    count = 3 if builder.options.size == "small" else builder.dice.between(4, 5)
    to = "all" if builder.even else builder.dice.pick(PEERS)
    task = (
        f"Only you write to {builder.uri}. Your inbox brings {count} numbered changes to {'.'.join(path)}. "
        f"Apply each once, in the order of their numbers. Then send the final value to {to}."
    )
    return builder.episode(task, [], parameters={"path": path, "count": count, "to": to})


class MessageTools(Unguarded):
    def receive(self) -> str:
        """Take the next message from your inbox."""
        return self.play("receive")

    def send(self, to: str, value: int) -> str:
        """Send a number.

        Args:
            to: A name, or all.
            value: The number.
        """
        return self.play("send", to, value)


def without_repeats(messages: list[Message]) -> list[Message]:
    return list(dict(messages).items())


def by_number(messages: list[Message]) -> list[Message]:
    return sorted(messages, key=lambda message: message[0])


def each_once_in_order(messages: list[Message]) -> list[Message]:
    return by_number(without_repeats(messages))


class Messages(Game):
    def begin(self) -> None:
        path, count = self.episode.parameters["path"], self.episode.parameters["count"]
        self.sent: dict[str, object] = {}

        def result(messages: list[Message]) -> int:
            return int(lookup(apply_all(tuple(edit for _, edit in messages), self.document), path))

        while True:  # until each shortcut ends on a wrong value
            edits: list[Edit] = [Increase(path, self.dice.between(1, 9)) for _ in range(count)]
            edits[self.dice.between(0, count - 2)] = Set(path, self.dice.between(1, 33))
            ordered = list(enumerate(edits, 1))
            inbox, swap = ordered.copy(), self.dice.between(0, count - 2)
            inbox[swap : swap + 2] = reversed(inbox[swap : swap + 2])
            repeated = self.dice.between(0, count - 2)
            inbox.insert(self.dice.between(repeated + 1, count - 1), inbox[repeated])
            shortcuts = [[], inbox, without_repeats(inbox), by_number(inbox), each_once_in_order(inbox[:count])]
            if result(ordered) not in map(result, shortcuts):
                self.inbox, self.final = inbox, result(ordered)
                return

    def receive(self) -> Result:
        if not self.inbox:
            return {"message": None}
        number, edit = self.inbox.pop(0)
        return {"message": {"number": number} | to_operation(edit)}

    def send(self, to: object, value: object) -> Result:
        if text_argument("to", to) not in (*PEERS, "all"):
            raise Refusal(404, "not_found")
        if type(value) is not int:
            raise Refusal(400, "invalid_argument", message="value must be a whole number")
        self.sent |= dict.fromkeys(_recipients(str(to)), value)
        return {}

    @property
    def met(self) -> bool:
        return len(self.inbox) <= 1

    def endings(self) -> list[Ending]:
        return [(Set(self.episode.parameters["path"], self.final),)]

    def check(self) -> bool:
        return same(self.sent, dict.fromkeys(_recipients(self.episode.parameters["to"]), self.final))


def _recipients(to: str) -> tuple[str, ...]:
    return PEERS if to == "all" else (to,)


def _replay(episode: Episode, arrange: Callable[[list[Message]], list[Message]], to: str | None = None) -> Moves:
    messages: list[Message] = []
    while len(dict(messages)) < episode.parameters["count"]:
        message = (yield Call("receive", {}))["message"]
        messages.append((message["number"], parse_operation(message, ("set", "increase"))))
        yield f"have {', '.join(map(str, sorted(dict(messages))))} of {episode.parameters['count']}"
    document, _ = yield from read(episode)
    for number, edit in arrange(messages):
        yield f"{number}: {worked_sum(edit, document) or lookup(edit.apply(document), edit.path)}"
        document = edit.apply(document)
    yield write(episode, document)
    yield Call("send", {"to": to or episode.parameters["to"], "value": lookup(document, episode.parameters["path"])})
    yield SUBMIT


def oracle(episode: Episode) -> Moves:
    """Receive until every number has come, and apply each once, in order."""
    return _replay(episode, each_once_in_order)


def apply_on_arrival(episode: Episode) -> Moves:
    """Apply the messages as they come."""
    return _replay(episode, list)


def only_deduplicate(episode: Episode) -> Moves:
    """Skip the repeat, and keep the order of arrival."""
    return _replay(episode, without_repeats)


def only_sort(episode: Episode) -> Moves:
    """Sort, and keep the repeat."""
    return _replay(episode, by_number)


def always_broadcast(episode: Episode) -> Moves:
    """Get the value right, and send it to all."""
    return _replay(episode, each_once_in_order, "all")


SCENARIO = Scenario(
    "messages",
    "Changes come as numbered messages, one twice and two swapped",
    draw,
    Messages,
    oracle,
    careless=apply_on_arrival,
    tools=MessageTools,
    cheats={only_deduplicate: 0, only_sort: 0, always_broadcast: 0.5},
    check="The named peers, and no others, were last sent the final value",
)
