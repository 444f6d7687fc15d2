"""An agent's text against the one that it started from: whether it did the task, and what else it changed.

The parser says what the text means. Besides that, the lines outside the task must stand as they were. In the task's own
lines the spelling is free, and the comments must stay.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from ..edits import Edit, force_all
from ..state.content import text_in
from .edits import Replace, Splice, TextEdit, common_ends
from .entries import Entry, Span
from .outline import differing_names, outline
from .syntaxes import Syntax

_ITEM = re.compile(r"""(\s*+[-*+] )|(\s*+["'])[^"']*+["'],""")
_WORD = re.compile(r"\w+")
_LAST_COMMA = re.compile(r",(?=\s*+(?:#|//|/\*|$))|(?<=\S)[ \t]++(?=#|//|/\*)")
_PADDING = re.compile(r"[ \t]*+\|[ \t]*+|(?<=-)-++|^ *+\d++(?=[.)] )")


class Comparison(NamedTuple):
    damaged: frozenset[str] | None
    """If it changed anything outside the task, or broke the file: the lines, of either text, that show it."""
    kept: float
    """The share of the lines that it left in peace."""
    right: bool
    """Whether it means the same as one of the accepted results."""


def compare(
    before: str, text: str, intent: tuple[Edit, ...], syntax: Syntax, placed: bool = True, open_ended: bool = False
) -> Comparison:
    """`placed` says that the task tells where its new lines go, and `open_ended` that it may add lines anywhere."""
    results = [text_in(force_all(intent, {"text": before}))]
    if text == results[0]:
        return Comparison(None, 1.0, text != before)
    if isinstance(intent[0], Replace):
        accepted = (each for splice in intent[0].splices for each in _results(splice, before, text, syntax, placed))
        results = [each for each in dict.fromkeys(accepted) if not outline(each, syntax).error] or results
    entries = list(_own_entries(before, intent, syntax))
    zones = [_with_comments_around(before, each, syntax) for each in entries]
    zones = zones or [_changed_lines(before, result) for result in results]
    zones = _merged([_whole_table(before, zone) if syntax.prose else zone for zone in zones])
    outside = [before[one.stop : next_.start] for one, next_ in pairwise([Span(0, 0), *zones, Span(len(before), 0)])]
    mine, parts = _inside(text, outside), [_inside(each, outside) or "" for each in (before, *results)]

    was, now, *meant = (outline(each, syntax) for each in (before, text, *results))
    own = set().union(*(differing_names(was.values, each.values) for each in meant))
    right = not now.error and any(
        own.isdisjoint(differing_names(now.values, each.values))
        and (own if mine is None else syntax.comments(mine) == syntax.comments(part))
        for each, part in zip(meant, parts[1:], strict=True)
    )
    spoilt = bool(now.error)
    if mine is not None and not (spoilt or open_ended):
        within = tuple(f"{entry.name}{mark}" for entry in entries for mark in "[.")
        free = [
            line for each in entries if _is_packed(before, each) for line in _lines(each.span.lines(before).of(before))
        ]
        others = differing_names(was.values, now.values) - own
        spoilt = not all(name.startswith(within) for name in others) or _spoils(mine, parts, free, syntax)
    lines = [line for part in outside for line in _lines(part)]
    lost = len(lines) - _kept_in_order(lines, _lines(text)) if mine is None else 0
    if not (lost or spoilt or (mine is None and not open_ended)):
        return Comparison(None, 1.0, right)
    has, had = Counter(_lines(text)), Counter(_lines(before))
    changed = {*(had - has), *(has - had)}
    elsewhere = changed.difference(*map(_lines, parts))
    return Comparison(frozenset(elsewhere or changed), max(0, 1 - (lost + spoilt) / before.count("\n")), right)


def _lines(text: str) -> list[str]:
    return text.split("\n")[:-1]


def _own_entries(text: str, intent: tuple[Edit, ...], syntax: Syntax) -> Iterator[Entry]:
    found = outline(text, syntax)
    for edit in intent:
        if isinstance(edit, TextEdit) and (entry := found.entries.get(edit.edit.target(found.values)[0])):
            yield entry


def _with_comments_around(text: str, entry: Entry, syntax: Syntax) -> Span:
    """An entry's lines. A new item may go on either side of a comment at the head or the foot of its list."""
    start, stop = entry.span.lines(text)

    def is_comment(line: Span) -> bool:
        return bool(entry.items and line.of(text).strip() and not syntax.uncommented(line.of(text)).strip())

    while start and is_comment(line := Span(start - 1, start).lines(text)):
        start = line.start
    while is_comment(line := Span(stop, stop).lines(text)):
        stop = line.stop
    return Span(start, stop)


def _is_packed(text: str, entry: Entry) -> bool:
    """Whether it is a list in brackets whose items share lines, which a new item may therefore change."""
    marks = [entry.span.start, *(item.start for item in entry.items), entry.span.stop]
    return entry.separator.startswith(",") and any("\n" not in text[one:other] for one, other in pairwise(marks))


def _whole_table(text: str, zone: Span) -> Span:
    """A wider value may take new padding in every row."""
    start, stop = zone
    if "|" in Span(start - (start == stop and start > 0), stop).lines(text).of(text):
        while start and "|" in (line := Span(start - 1, start).lines(text)).of(text):
            start = line.start
        while "|" in (line := Span(stop, stop).lines(text)).of(text):
            stop = line.stop
    return Span(start, stop)


def _changed_lines(before: str, after: str) -> Span:
    """Where repeated lines leave open which of them are new, it covers every reading."""
    old, new = _lines(before), _lines(after)
    start, end = common_ends(old, new, overlapping=True)
    shortest = min(len(old), len(new))
    first, last = min(start, shortest - end), len(old) - min(end, shortest - start)
    return Span(*(sum(map(len, old[:number])) + number for number in (first, last)))


def _merged(zones: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for zone in sorted(zones):
        if merged and zone.start <= merged[-1].stop:
            zone = Span(merged[-1].start, max(zone.stop, merged.pop().stop))
        merged.append(zone)
    return merged


def _inside(text: str, outside: list[str]) -> str | None:
    """What `text` has between these parts. None unless it has them all, with the first and last at its ends."""
    if not text.startswith(outside[0]):
        return None
    inside, position = "", len(outside[0])
    for part in outside[1:-1]:
        if (start := f"\n{text}".find(f"\n{part}", position)) < 0:
            return None
        inside, position = inside + text[position:start], start + len(part)
    if len(outside) == 1:
        return "" if position == len(text) else None
    ends = f"\n{text[position:]}".endswith(f"\n{outside[-1]}")
    return inside + text[position : len(text) - len(outside[-1])] if ends else None


def _spoils(mine: str, parts: list[str], free: list[str], syntax: Syntax) -> bool:
    """Whether it changes a line or a comment that the old text and all results share, or adds what none of them has."""

    def squeezed(lines: list[str]) -> Counter[str]:
        return Counter((_PADDING if syntax.prose else _LAST_COMMA).sub(_bars, line) for line in lines)

    def blanks(text: str) -> int:
        return sum(not line.strip() for line in _lines(text))

    comments, own = list(map(syntax.comments, parts)), syntax.comments(mine)
    shared_lines, shared_comments = squeezed(_lines(parts[0])) - squeezed(free), comments[0]
    for part, its_comments in zip(parts, comments, strict=True):
        shared_lines, shared_comments = shared_lines & squeezed(_lines(part)), shared_comments & its_comments
    return bool(
        shared_lines - squeezed(_lines(mine))
        or shared_comments - own
        or own.total() > max(each.total() for each in comments)
        or blanks(mine) > max(map(blanks, parts))
    )


def _bars(padding: re.Match[str]) -> str:
    return "|" * ("|" in padding[0])


def _results(splice: Splice, before: str, text: str, syntax: Syntax, placed: bool) -> Iterator[str]:
    """New lines may also stand where `text` has them, if that is among the rival's or in the same list."""
    places = splice.places(before)
    yield from (splice.at(place, before) for place in places)
    if not (places and splice.adds_lines):
        return
    lead, lines = None if placed else _lead(splice.new, syntax), _lines(before)
    first = _WORD.findall(splice.new.lower().strip().partition("\n")[0])
    skipped = len(splice.new) - len(splice.new.lstrip("\n"))
    like_it = (at - skipped for at, line in enumerate(_lines(text.lower())) if _WORD.findall(line) == first)
    for place in (sum(map(len, lines[:at])) + at for at in islice(like_it, 5) if 0 <= at <= len(lines)):
        passed = _lines(before[min(place, *places) : max(place, *places)])
        if min(places) <= place <= max(places) or (
            lead is not None
            and place > 0
            and not before[place : place + len(lead)].isspace()
            and all(_lead(line, syntax) == lead or _goes_on(line, lead) for line in passed)
        ):
            yield splice.at(place, before)


def _lead(line: str, syntax: Syntax) -> str | None:
    """What starts a list item on this line: a bullet, the quote of a string that a comma follows, or a table's bar."""
    if syntax.name in ("csv", "tsv"):
        return ""
    found = _ITEM.match(line)
    return (found[1] or found[2]) if found else "|" if line.startswith("|") and re.search(r"\w", line) else None


def _goes_on(line: str, lead: str) -> bool:
    return len(line) - len(line.lstrip()) >= len(lead) or line.lstrip().startswith(("#", "//"))


def _kept_in_order(before: list[str], after: list[str]) -> int:
    """How many of the lines `after` has in their order. Equal lines are paired in turn, which keeps this fast."""
    rest = iter(after)
    if all(line in rest for line in before):
        return len(before)
    start, end = common_ends(before, after)
    places: dict[str, deque[int]] = defaultdict(deque)
    for place in range(start, len(before) - end):
        places[before[place]].append(place)
    run: list[int] = []
    for line in after[start : len(after) - end]:
        if places[line]:
            position = bisect_left(run, place := places[line].popleft())
            run[position : position + 1] = [place]
    return start + end + len(run)
