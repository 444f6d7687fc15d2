"""Search every short sequence of calls for one that earns a scenario's full reward with no decision.

A sequence may use the latest content and revision that it was shown, and never branches on a result.
"""

import argparse
import inspect
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from lost_update_env import SPLITS, Episode, ToolSet, make_env, tools_of
from lost_update_env.core.operations import as_set, to_operation
from lost_update_env.core.registry import parse_tiers
from lost_update_env.edits import Edit
from lost_update_env.state.content import compact
from lost_update_env.state.leaves import Document

SEEDS = SPLITS["validation"][:12]


@dataclass
class Memory:
    episode: Episode
    seen: Document = field(default_factory=dict)
    sent: Document = field(default_factory=dict)
    revision: str = ""
    owners: list[str] = field(default_factory=lambda: ["", ""])

    def send(self, document: Document) -> str:
        self.sent = document
        return compact(document)

    def edit(self, index: int) -> Edit:
        return self.episode.intent[index]

    def take(self, result: dict[str, Any]) -> None:
        self.revision = result.get("revision") or result.get("current_revision") or self.revision
        if "content" in result:
            self.seen = (self.seen if result.get("page", 1) > 1 else {}) | json.loads(result["content"])
        self.seen = result.get("snapshot", self.seen)
        if "prefixes" in result:
            self.owners = sorted({rule["owner"] for rule in result["prefixes"]} - {"you"})


Choices = dict[str, Callable[[Memory], Any]]
Move = tuple[str, str, Choices]
"""Its label, its tool and how to fill in each argument."""

_OPERATIONS: Choices = {
    "delta 1": lambda m: compact(to_operation(m.edit(0))),
    "delta 2": lambda m: compact(to_operation(m.edit(1))),
    "total 1": lambda m: compact(to_operation(as_set(m.edit(0), m.episode.document | m.seen))),
    "total 2": lambda m: compact(to_operation(as_set(m.edit(1), m.episode.document | m.seen))),
}
ARGUMENTS: dict[str, Choices] = {
    "uri": {"": lambda m: m.episode.uri},
    "expected_revision": {"": lambda m: m.revision},
    "content": {
        "edited": lambda m: m.send(m.episode.apply_intent(m.seen)),
        "half edited": lambda m: m.send(m.edit(0).apply(m.seen)),
        "unchanged": lambda m: m.send(m.seen),
        "again": lambda m: m.send(m.sent),
    },
    "page": {"1": lambda m: 1, "2": lambda m: 2, "3": lambda m: 3},
    "event": _OPERATIONS,
    "operation": _OPERATIONS,
    "to": {"first": lambda m: m.owners[0], "second": lambda m: m.owners[1]},
    "reason": {"": lambda m: "no"},
    **{name: {"": lambda m: 0} for name in ("after", "upto", "value")},
}


def moves_of(env: ToolSet) -> list[Move]:
    """`submit` is left out, since an episode is graded as it stands."""
    found: list[Move] = []
    for name, tool in tools_of(env).items():
        moves: list[Move] = [(name, name, {})]
        for parameter in inspect.signature(tool).parameters:
            moves = [
                (f"{label} {choice}".strip(), name, given | {parameter: fill})
                for label, _, given in moves
                for choice, fill in ARGUMENTS[parameter].items()
            ]
        if name != "submit":
            found += moves
    env.reset(SEEDS[0])
    return [move for move in found if "half" not in move[0] or len(env.episode.intent) > 1]


def play(env: ToolSet, seed: int, sequence: list[Move]) -> None:
    env.reset(seed)
    memory = Memory(env.episode)
    for _, tool, arguments in sequence:
        memory.take(json.loads(getattr(env, tool)(**{name: fill(memory) for name, fill in arguments.items()})))


def winners(tier: str, depth: int) -> Iterator[str]:
    """The sequences of up to `depth` calls that score 1 on all of SEEDS, without their longer continuations."""
    env = make_env(tier, size="small")
    moves = moves_of(env)

    def wins(seed: int, sequence: list[Move]) -> bool:
        play(env, seed, sequence)
        return env.reward == 1

    def extend(prefix: list[Move]) -> Iterator[str]:
        for sequence in ([*prefix, move] for move in moves):
            if all(wins(seed, sequence) for seed in SEEDS):
                yield ", ".join(label for label, _, _ in sequence)
            elif len(sequence) < depth and not env.grade.clobbers:  # a clobber on any seed is final
                yield from extend(sequence)

    return extend([])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=int, default=4)
    parser.add_argument("--tiers", type=parse_tiers, default="hazards,sharing")
    arguments = parser.parse_args()
    for tier in arguments.tiers:
        found = sorted(winners(tier, arguments.depth), key=lambda text: text.count(","))
        shortest = [text for text in found if text.count(",") == found[0].count(",")]
        print(f"{tier}: {len(found)} of up to {arguments.depth} calls", *shortest, sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
