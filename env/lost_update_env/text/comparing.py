"""An agent's text against the one that it started from: whether it did the task, and what else it changed.

The parser says what the text means. Besides that, the lines outside the task must stand as they were. In the task's own
lines the spelling is free, and the comments must stay.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import islice, pairwise
from operator import and_
from typing import NamedTuple

from ..edits import Edit, force_all
from ..state.content import text_in
from .edits import Replace, Splice, TextEdit, common_ends
from .entries import Entry, Span, line_start
from .outline import differing_names, outline
from .syntaxes import Syntax

SPARE_BLANK_LINES = 2
"""Around a new block."""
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
        if not placed and any(_adds_the_same(before, text, result, syntax) for result in results):
            return Comparison(None, 1.0, True)
    task = _Task(before, results, list(_own_entries(before, intent, syntax)), syntax)
    mine = _inside(text, task.outside)
    spoilt = bool(outline(text, syntax).error) or (mine is not None and not open_ended and task.is_spoilt(text, mine))
    lines = [line for part in task.outside for line in _lines(part)]
    lost = len(lines) - _kept_in_order(lines, _lines(text)) if mine is None else 0
    if not (lost or spoilt or (mine is None and not open_ended)):
        return Comparison(None, 1.0, task.is_done(text, mine))
    has, had = Counter(_lines(text)), Counter(_lines(before))
    changed = {*(had - has), *(has - had)}
    elsewhere = changed.difference(*map(_lines, task.parts))
    kept = max(0, 1 - (lost + spoilt) / before.count("\n"))
    return Comparison(frozenset(elsewhere or changed), kept, task.is_done(text, mine))


class _Task:
    """The lines and the values that are the task's own. It has `entries` if it is an edit of values."""

    def __init__(self, before: str, results: list[str], entries: list[Entry], syntax: Syntax) -> None:
        self._before, self._entries, self._syntax = before, entries, syntax
        zones = [_with_comments_around(before, each, syntax) for each in entries]
        zones = zones or [_changed_lines(before, result) for result in results]
        zones = _merged([_whole_table(before, zone) if syntax.prose else zone for zone in zones])
        edges = pairwise([Span(0, 0), *zones, Span(len(before), 0)])
        self.outside = [before[one.stop : other.start] for one, other in edges]
        self.parts = [_inside(each, self.outside) or "" for each in (before, *results)]
        """Its lines as they were, and then in each result."""
        self._was, *self._meant = (outline(each, syntax).values for each in (before, *results))
        self._names = set().union(*(differing_names(self._was, each) for each in self._meant))

    def is_done(self, text: str, mine: str | None) -> bool:
        """`mine` is what `text` has for the task's lines. Where damage hides that, the values alone decide."""
        now, comments = outline(text, self._syntax), self._syntax.comments
        if now.error or (mine is None and not self._names):
            return False
        return any(
            self._names.isdisjoint(differing_names(now.values, values))
            and (mine is None or comments(mine) == comments(part))
            for values, part in zip(self._meant, self.parts[1:], strict=True)
        )

    def is_spoilt(self, text: str, mine: str) -> bool:
        """Whether it changes a value, a line or a comment that the task leaves alone, or adds what no result has."""
        syntax, before = self._syntax, self._before
        within = tuple(f"{entry.name}{mark}" for entry in self._entries for mark in "[.")
        others = differing_names(self._was, outline(text, syntax).values) - self._names
        packed = "".join(each.span.lines(before).of(before) for each in self._entries if _is_packed(before, each))
        lines = reduce(and_, (_squeezed(part, syntax) for part in self.parts)) - _squeezed(packed, syntax)
        comments, own = list(map(syntax.comments, self.parts)), syntax.comments(mine)
        blanks = [sum(not line.strip() for line in _lines(each)) for each in (mine, *self.parts)]
        adds_a_block = not self._entries and self.parts[1].count("\n") > self.parts[0].count("\n")
        return bool(
            not all(name.startswith(within) for name in others)
            or lines - _squeezed(mine, syntax)
            or reduce(and_, comments) - own
            or own.total() > max(each.total() for each in comments)
            or blanks[0] > max(blanks[1:]) + SPARE_BLANK_LINES * adds_a_block
        )


def _adds_the_same(before: str, text: str, result: str, syntax: Syntax) -> bool:
    """Whether both add one block of lines and nothing else, to the same effect, as with a key anywhere in its table."""
    old, *news = ([_LAST_COMMA.sub("", line) for line in _lines(each)] for each in (before, text, result))
    was, now, meant = (outline(each, syntax).values for each in (before, text, result))
    return (
        all(sum(common_ends(old, new)) == len(old) for new in news)
        and len(news[0]) <= len(news[1]) + SPARE_BLANK_LINES
        and bool(differing_names(was, meant))
        and not differing_names(now, meant)
        and syntax.comments(text) == syntax.comments(result)
    )


def _lines(text: str) -> list[str]:
    return text.split("\n")[:-1]


def _own_entries(text: str, intent: tuple[Edit, ...], syntax: Syntax) -> Iterator[Entry]:
    found = outline(text, syntax)
    for edit in intent:
        if isinstance(edit, TextEdit) and (entry := found.entries.get(edit.edit.target(found.values)[0])):
            yield entry


def _with_comments_around(text: str, entry: Entry, syntax: Syntax) -> Span:
    """An entry's lines. A new item may go on either side of a comment at the head or the foot of its list."""

    def is_comment(line: str) -> bool:
        return bool(entry.items and line.strip() and not syntax.uncommented(line).strip())

    return _widened(text, entry.span.lines(text), is_comment)


def _is_packed(text: str, entry: Entry) -> bool:
    """Whether it is a list in brackets whose items share lines, which a new item may therefore change."""
    marks = [entry.span.start, *(item.start for item in entry.items), entry.span.stop]
    return entry.separator.startswith(",") and any("\n" not in text[one:other] for one, other in pairwise(marks))


def _whole_table(text: str, zone: Span) -> Span:
    """A wider value may take new padding in every row."""
    start, stop = zone
    in_a_table = "|" in Span(start - (start == stop and start > 0), stop).lines(text).of(text)
    return _widened(text, zone, lambda line: "|" in line) if in_a_table else zone


def _widened(text: str, zone: Span, belongs: Callable[[str], bool]) -> Span:
    """With the lines above and below it, up to the first that does not belong."""
    start, stop = zone
    while start and belongs((line := Span(start - 1, start).lines(text)).of(text)):
        start = line.start
    while belongs((line := Span(stop, stop).lines(text)).of(text)):
        stop = line.stop
    return Span(start, stop)


def _changed_lines(before: str, after: str) -> Span:
    """Where repeated lines leave open which of them are new, it covers every reading."""
    old, new = _lines(before), _lines(after)
    start, end = common_ends(old, new, overlapping=True)
    shortest = min(len(old), len(new))
    first, last = min(start, shortest - end), len(old) - min(end, shortest - start)
    return Span(*(line_start(before, number) for number in (first, last)))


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


def _squeezed(text: str, syntax: Syntax) -> Counter[str]:
    """Its lines, without what a new item or a wider cell may change in them."""
    return Counter((_PADDING if syntax.prose else _LAST_COMMA).sub(_bars, line) for line in _lines(text))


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
    for place in (line_start(before, at) for at in islice(like_it, 5) if 0 <= at <= len(lines)):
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
