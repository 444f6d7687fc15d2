"""The small programs that scripts/search.py tries.

A program is a list of blocks. A block is a call, a call that is made only if the last was refused, or a loop that
repeats some looks and a write until the write is accepted. Content and revisions may come from different moments.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple

from lost_update_env import Call, Episode, ToolSet, make_env, tools_of
from lost_update_env.core.operations import as_set, to_operation
from lost_update_env.dialects.shipped import DEFAULT
from lost_update_env.edits import Edit, apply_all
from lost_update_env.state.content import compact
from lost_update_env.state.leaves import Document
from lost_update_env.text.edits import differing_lines
from lost_update_env.tools.tool_set import last_result, step

MOST_ROUNDS = 8


@dataclass(eq=False)
class Copy:
    document: Document = field(default_factory=dict)
    revision: str = ""
    """Of its first page."""
    text: str = ""


@dataclass
class Memory:
    """What a program has been shown."""

    episode: Episode
    first: Copy = field(default_factory=Copy)
    last: Copy = field(default_factory=Copy)
    newest_revision: str = ""
    owners: list[str] = field(default_factory=lambda: ["", ""])
    refused: bool = False
    newest_of: Copy | None = None
    """The copy that the newest revision came with, or that was written under it."""
    sending: Copy | None = None
    citing: Copy | None = None
    unguarded: bool = False
    """Whether a document has landed under a revision that did not come with its copy, equal by luck or not."""
    results: list[str] = field(default_factory=list)

    def edit(self, index: int) -> Edit:
        return self.episode.intent[min(index, len(self.episode.intent) - 1)]

    def send(self, copy: Copy, change: Callable[[Document], Document]) -> str:
        self.sending = copy
        return self.episode.format.render(change(copy.document))

    def replacement(self, copy: Copy, whole: bool) -> tuple[str, str]:
        """The old and the new text of an edit that does the task on this copy. Its old text is what guards it."""
        self.sending = self.citing = copy
        wanted = self.episode.format.apply(copy.text, self.edit(0)) if copy.text else ""
        return (copy.text, wanted) if whole or wanted == copy.text else differing_lines(copy.text, wanted)

    def cite(self, revision: str, copy: Copy | None) -> str:
        self.citing = copy
        return revision

    def take(self, tool: str, result: dict[str, Any]) -> None:
        self.results.append(compact(result))
        self.refused = not result["ok"]
        landed = None if self.refused else self.sending
        cited = self.last if tool == "write_state" else self.citing  # that tool remembers the revision
        self.unguarded |= landed is not None and landed is not cited
        self.sending = self.citing = None
        if revision := result.get("revision") or result.get("current_revision") or "":
            self.newest_revision, self.newest_of = revision, landed
        if "content" in result or "snapshot" in result:
            shown = self.episode.format.parse_shown(result["content"]) if "content" in result else result["snapshot"]
            known = self.last.document
            if "page" in result and known and (result["page"] > 1 or not shown.keys() & known.keys()):
                self.last = Copy(known | shown, self.last.revision)
            else:
                self.last = self.newest_of = Copy(shown, revision, result.get("content", ""))
            self.first = self.first if self.first.document else self.last
        if "prefixes" in result:
            self.owners = sorted({rule["owner"] for rule in result["prefixes"]} - {"you"})


Choices = dict[str, Callable[[Memory], Any]]

_OPERATIONS: Choices = {
    "delta 1": lambda m: compact(to_operation(m.edit(0))),
    "delta 2": lambda m: compact(to_operation(m.edit(1))),
    "total 1": lambda m: compact(to_operation(as_set(m.edit(0), m.episode.document | m.last.document))),
    "total 2": lambda m: compact(to_operation(as_set(m.edit(1), m.episode.document | m.last.document))),
}
ARGUMENTS: dict[str, Choices] = {
    "uri": {"": lambda m: m.episode.uri},
    "content": {
        "last copy edited": lambda m: m.send(m.last, m.episode.apply_intent),
        "first copy edited": lambda m: m.send(m.first, m.episode.apply_intent),
        "last copy half edited": lambda m: m.send(m.last, partial(apply_all, m.episode.intent[:1])),
        "last copy": lambda m: m.send(m.last, dict),
    },
    "expected_revision": {
        "last copy's revision": lambda m: m.cite(m.last.revision, m.last),
        "newest revision": lambda m: m.cite(m.newest_revision, m.newest_of),
    },
    "old_text": {
        "lines of the last copy": lambda m: m.replacement(m.last, whole=False),
        "lines of the first copy": lambda m: m.replacement(m.first, whole=False),
        "all of the last copy": lambda m: m.replacement(m.last, whole=True),
        "no change": lambda m: (m.last.text, m.last.text),
    },
    "page": {"1": lambda m: 1, "2": lambda m: 2, "3": lambda m: 3},
    "event": _OPERATIONS,
    "operation": _OPERATIONS,
    "to": {"first": lambda m: m.owners[0], "second": lambda m: m.owners[-1]},
    "reason": {"": lambda m: "no"},
    **{name: {"": lambda m: 0} for name in ("after", "upto", "value")},
}
_WRITTEN = {"content", "event", "operation", "old_text"}


class Move(NamedTuple):
    label: str
    tool: str
    arguments: Choices

    @property
    def writes(self) -> bool:
        return bool(_WRITTEN & self.arguments.keys())

    def make(self, env: ToolSet, memory: Memory) -> None:
        """Programs speak the default dialect, as scripts do. A tool that the episode's dialect lacks is skipped."""
        if env.over:
            return
        arguments = {name: fill(memory) for name, fill in self.arguments.items()}
        if "old_text" in arguments:
            arguments["old_text"], arguments["new_text"] = arguments["old_text"]
        if (call := (dialect := env.dialect or DEFAULT).call(Call(self.tool, arguments))) is None:
            memory.sending = memory.citing = None
            return
        answer = step(env, *call)
        result = {"ok": False} if answer.malformed else dict(last_result(env, answer.text))
        if dialect.api and dialect.api.for_scripts[self.tool].needs == "fresh_read":  # that tool remembers the read
            memory.citing = memory.last
        if self.tool == "stat":  # where that is left out, a read has stood in for it
            result.pop("content", None)
        memory.take(self.tool, result)


class Block(NamedTuple):
    kind: Literal["do", "if refused", "until accepted"]
    moves: tuple[Move, ...]

    def __str__(self) -> str:
        calls = ", ".join(move.label for move in self.moves)
        return calls if self.kind == "do" else f"{self.kind} [{calls}]"

    def run(self, env: ToolSet, memory: Memory) -> None:
        if self.kind == "if refused" and not memory.refused:
            return
        for _ in range(MOST_ROUNDS if self.kind == "until accepted" else 1):
            for move in self.moves:
                move.make(env, memory)
            if not memory.refused or env.over:
                return


def moves_of(env: ToolSet) -> list[Move]:
    """`submit` is left out, since an episode is graded as it stands."""
    found = []
    env.reset(0)
    plain = make_env(env.episode.tier, dialect="edit" if env.episode.options.style == "edit" else "default")
    for name, tool in tools_of(plain).items():
        parameters = [each for each in inspect.signature(tool).parameters if each != "new_text"]
        for picks in product(*(ARGUMENTS[parameter].items() for parameter in parameters)) if name != "submit" else ():
            labels = ", ".join(label for label, _ in picks if label)
            fills = {parameter: fill for parameter, (_, fill) in zip(parameters, picks, strict=True)}
            found.append(Move(f"{name}({labels})" if labels else name, name, fills))
    return found


def blocks_of(moves: Sequence[Move], size: int) -> Iterator[Block]:
    """Those that name `size` calls."""
    if size == 1:
        yield from (Block("do", (move,)) for move in moves)
        yield from (Block("if refused", (move,)) for move in moves)
    looks = [move for move in moves if not move.writes and move.tool not in ("delete", "decline")]
    for *before, write in product(*[looks] * (size - 1), [move for move in moves if move.writes]):
        yield Block("until accepted", (*before, write))


def play(env: ToolSet, program: Sequence[Block]) -> Memory:
    """In the episode that `env` has just started."""
    memory = Memory(env.episode)
    for block in program:
        block.run(env, memory)
    return memory
