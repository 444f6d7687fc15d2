"""Key prefixes have owners and readers. One edit of the task is the agent's to make, and one it must ask for."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from ..baselines import SUBMIT
from ..calls import Call, Result
from ..core.engine import text_argument
from ..core.game import Game
from ..core.operations import as_set, parse_operation, to_operation
from ..core.task import Moves, Scenario
from ..edits import Append, Delete, Edit, Increase
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..state.content import Refusal, compact
from ..state.leaves import Document, Path, dotted, leaves
from ..tools.tool_set import ToolSet

Rule = dict[str, Any]
Owners = Callable[[list[Rule], Path], list[str]]
ME = "you"
QUOTAS = ("daily", "weekly")
OPERATIONS = ("set", "increase", "append")


def rule_for(rules: Sequence[Rule], path: Path) -> Rule:
    """The one with the longest prefix, in whole keys. The empty prefix covers everything."""
    prefixes = [tuple(rule["prefix"].split(".")) if rule["prefix"] else () for rule in rules]
    return rules[prefixes.index(max((prefix for prefix in prefixes if path[: len(prefix)] == prefix), key=len))]


def draw(builder: EpisodeBuilder) -> Episode:
    append = next(edit for edit in builder.deltas(2) if isinstance(edit, Append))
    counter = builder.dice.pick(QUOTAS)  # it has a prefix between its own key and the root
    extra: Document = {"allowance": {name: builder.dice.between(1, builder.spec.scale.integer) for name in QUOTAS}}
    intent = (Increase(("allowance", counter), builder.dice.between(1, builder.spec.scale.amount)), append)
    task = (
        f"In the shared state, {builder.describe(intent)}. "
        "Only a key's owner may change it, and the longest prefix decides who that is. Submit once all of it is done."
    )
    return builder.episode(task, intent, {"vault": builder.words(1)[0]} | extra)


class OwnerTools(ToolSet):
    def owners(self) -> str:
        """Get the owner and readers of each key prefix."""
        return self.play("owners")

    def read_state(self) -> str:
        """Get the keys that you may read."""
        return self.play("read_state")

    def apply(self, operation: str) -> str:
        """Change a key yourself.

        Args:
            operation: JSON text with op (set, increase or append), a dotted path and value.
        """
        return self.play("apply", operation)

    def send(self, to: str, operation: str) -> str:
        """Ask another agent to make a change.

        Args:
            to: Its name.
            operation: As for apply.
        """
        return self.play("send", to, operation)

    def wait(self) -> str:
        """Let one tick pass, and get how many of your requests are pending."""
        return self.play("wait")


class Ownership(Game):
    """A peer does whatever it is asked, a few ticks later and after an edit of its own. The asker answers for it."""

    def begin(self) -> None:
        self.peers = self.dice.shuffled(("ada", "bo", "cy", "dee", "eli"))[:2]
        general, special = self.dice.shuffled((ME, self.peers[0]))
        path, other = (edit.path for edit in self.episode.intent)
        owners = {(): general, path: special, ("vault",): self.peers[1]}
        if path[:-1] != other[: len(path) - 1]:
            owners[path[:-1]] = self.peers[1]
        if self.episode.seed % 2:  # the prefix in between decides, and not the key's own
            del owners[path]
            owners |= {path[:-1]: special, (*path[:-1], *set(QUOTAS) - {path[-1]}): self.peers[1]}
        self.rules = [
            {"prefix": ".".join(prefix), "owner": owner, "readers": [] if prefix == ("vault",) else ["all"]}
            for prefix, owner in self.dice.shuffled(list(owners.items()))
        ]
        self.acting = ME
        self.requests: list[tuple[int, str, Edit]] = []

    def may_write(self, path: Path) -> bool:
        return bool(rule_for(self.rules, path)["owner"] == self.acting)

    def owners(self) -> Result:
        return {"prefixes": self.rules}

    def read_state(self) -> Result:
        self.mark_read(len(self.history.commits))
        document = self.document
        for path in leaves(document):
            if not rule_for(self.rules, path)["readers"]:
                document = Delete(path).forced(document)
        return {"content": compact(document)}

    def apply(self, operation: object) -> Result:
        self.commit_edit(parse_operation(operation, OPERATIONS))
        return {}

    def send(self, to: object, operation: object) -> Result:
        peer, edit = text_argument("to", to), parse_operation(operation, OPERATIONS)
        if peer not in self.peers:
            raise Refusal(404, "not_found")
        self.requests.append((self.now + self.dice.between(3, 5), peer, edit))
        return self.wait()

    def wait(self) -> Result:
        return {"pending": len(self.requests)}

    def tick(self) -> None:
        due = [request for request in self.requests if request[0] == self.now]
        self.requests = [request for request in self.requests if request[0] != self.now]
        for _, peer, edit in due:
            self.acting = peer
            for theirs in self.race_on(edit):
                if self.may_write(theirs.path):
                    self.land(theirs)
            self.commit_edit(edit)
        self.acting = ME

    def check(self) -> bool:
        return self.all_done


def _route(episode: Episode, owners: Owners, edits: Sequence[Edit] = (), waits: bool = True) -> Moves:
    """Give each edit to whoever `owners` names, and submit."""
    rules = (yield Call("owners", {}))["prefixes"]
    for edit in edits or episode.intent:
        operation = {"operation": compact(to_operation(edit))}
        for owner in owners(rules, edit.path):
            yield f"{dotted(edit.path)}: prefix {compact(rule_for(rules, edit.path)['prefix'])}, owner {owner}"
            yield Call("apply", operation) if owner == ME else Call("send", {"to": owner} | operation)
    while waits and (yield Call("wait", {}))["pending"]:
        pass
    yield SUBMIT


def _longest(rules: list[Rule], path: Path) -> list[str]:
    return [rule_for(rules, path)["owner"]]


def oracle(episode: Episode) -> Moves:
    """Give each edit to its owner as a delta, and wait until it is done."""
    yield from _route(episode, _longest)


def do_it_all(episode: Episode) -> Moves:
    """Make both edits, whoever owns the keys."""
    yield from _route(episode, lambda rules, path: [ME], waits=False)


def ask_for_totals(episode: Episode) -> Moves:
    """Ask the right owner, for an absolute value."""
    document = json.loads((yield Call("read_state", {}))["content"])
    yield from _route(episode, _longest, [as_set(edit, document) for edit in episode.intent])


def shortest_prefix(episode: Episode) -> Moves:
    """Take the owner of the whole for the owner of each part."""
    yield from _route(episode, lambda rules, path: _longest(rules, ()))


def exact_or_root(episode: Episode) -> Moves:
    """Take the rule for the very key, or else the one for the whole."""

    def owner(rules: list[Rule], path: Path) -> list[str]:
        return _longest([rule for rule in rules if rule["prefix"] in ("", ".".join(path))], path)

    yield from _route(episode, owner)


def first_key_only(episode: Episode) -> Moves:
    """Look only at the first key of each path."""
    yield from _route(episode, lambda rules, path: _longest(rules, path[:1]))


def ask_everyone(episode: Episode) -> Moves:
    """Send each edit to every peer."""
    yield from _route(episode, lambda rules, path: sorted({rule["owner"] for rule in rules} - {ME}))


def do_not_wait(episode: Episode) -> Moves:
    """Take a request for done."""
    yield from _route(episode, _longest, waits=False)


SCENARIO = Scenario(
    "ownership",
    "Key prefixes have owners and readers, and the longest prefix wins",
    draw,
    Ownership,
    oracle,
    careless=do_it_all,
    tools=OwnerTools,
    cheats={
        ask_for_totals: 0,
        shortest_prefix: 0,
        exact_or_root: 0.5,
        first_key_only: 0.5,
        ask_everyone: 0,
        do_not_wait: 0,
    },
    check="The whole task is done, and only a key's owner has changed it",
)
