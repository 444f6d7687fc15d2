"""The patch language of OpenAI's Codex: hunks that are found by their lines, with no line numbers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from ..state.content import Refusal

BEGIN, END, END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_COMPARISONS: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip)
"""Each is tried on the whole file before the next."""


@dataclass
class Hunk:
    below: str | None = None
    """A line that it must follow."""
    lines: list[str] = field(default_factory=list)
    """Each starts with a space, - or +."""
    at_the_end: bool = False

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]


@dataclass
class FilePatch:
    verb: str
    path: str
    lines: list[str] = field(default_factory=list)


def replacing_patch(path: str, old: str, new: str) -> str:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    head: list[str] = []
    tail: list[str] = []
    while before and after and before[0] == after[0]:
        head.append(" " + before.pop(0))
        after.pop(0)
    while before and after and before[-1] == after[-1]:
        tail.insert(0, " " + before.pop())
        after.pop()
    lines = [*head, *(f"-{line}" for line in before), *(f"+{line}" for line in after), *tail]
    return "\n".join([BEGIN, f"*** Update File: {path}", "@@", *lines, END])


def adding_patch(path: str, text: str) -> str:
    return "\n".join(
        [BEGIN, f"*** Add File: {path}", *(f"+{line}" for line in text.removesuffix("\n").split("\n")), END]
    )


def parse_patch(patch: str) -> list[FilePatch]:
    lines = patch.strip().replace("\r\n", "\n").split("\n")
    if (lines[0].strip(), lines[-1].strip()) != (BEGIN, END):
        raise _invalid(f"a patch starts with '{BEGIN}' and ends with '{END}'")
    files: list[FilePatch] = []
    for line in lines[1:-1]:
        if header := _HEADER.fullmatch(line.rstrip()):
            files.append(FilePatch(header[1], header[2]))
        elif files and (files[-1].verb == "Update" or (files[-1].verb, line[:1]) == ("Add", "+")):
            files[-1].lines.append(line)
        else:
            raise _invalid("a line is no header of a file, and belongs to none")
    if not files:
        raise _invalid("it names no file")
    return files


def added_text(file: FilePatch) -> str:
    return "".join(f"{line[1:]}\n" for line in file.lines)


def hunks_of(file: FilePatch) -> list[Hunk]:
    hunks: list[Hunk] = []
    for line in file.lines:
        if line == "@@" or line.startswith("@@ "):
            hunks.append(Hunk(line[3:] or None))
        elif line == END_OF_FILE and hunks:
            hunks[-1].at_the_end = True
        elif line[:1] in ("", " ", "-", "+"):
            hunks = hunks or [Hunk()]
            hunks[-1].lines.append(line or " ")
        else:
            raise _invalid("each line of a hunk starts with a space, - or +")
    if not hunks or not all(hunk.lines for hunk in hunks):
        raise _invalid("a hunk has no lines")
    return hunks


def patched(text: str, hunks: list[Hunk]) -> str:
    """Hunks come in the file's order, and each takes the first place that fits. A line that stays keeps its spaces."""
    lines, start = text.removesuffix("\n").split("\n") if text else [], 0
    changes: list[tuple[int, int, list[str]]] = []
    for hunk in hunks:
        if hunk.below is not None:
            start = _place(lines, [hunk.below], start) + 1
        if not (old := hunk.old):
            changes.append((len(lines), 0, hunk.new))
            continue
        new = hunk.new
        try:
            place = _place(lines, old, start, hunk.at_the_end)
        except Refusal:
            if old[-1]:
                raise
            old, new = old[:-1], new[:-1] if new[-1:] == [""] else new  # it may stand for the file's last newline
            place = _place(lines, old, start, hunk.at_the_end) if old else start
        signs = [line[0] for line in hunk.lines]
        sides = ([at for at, sign in enumerate(s for s in signs if s != other) if sign == " "] for other in "+-")
        kept = [(was, now) for was, now in zip(*sides, strict=True) if was < len(old) and now < len(new)]
        for (was, now), (until, to) in pairwise([(-1, -1), *kept, (len(old), len(new))]):
            changes.append((place + was + 1, until - was - 1, new[now + 1 : to]))
        start = place + len(old)
    for place, length, new in sorted(changes, key=lambda change: change[0])[::-1]:
        lines[place : place + length] = new
    return "".join(f"{line}\n" for line in lines)


def _place(lines: list[str], wanted: list[str], start: int, at_the_end: bool = False) -> int:
    last = len(lines) - len(wanted)
    for compared in _COMPARISONS:
        own, theirs = list(map(compared, lines)), list(map(compared, wanted))
        for place in range(max(last, start) if at_the_end else start, last + 1):
            if own[place] == theirs[0] and own[place : place + len(theirs)] == theirs:
                return place
    raise Refusal(412, "no_match", old="\n".join(wanted))


def _invalid(cause: str) -> Refusal:
    return Refusal(400, "invalid_patch", message=f"Invalid patch: {cause}.")
