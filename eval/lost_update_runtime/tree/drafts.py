"""Drafts for speculative decoding, by n-gram lookup. A draft only saves time: the sampler checks every token of it.

Tokens are held as characters, so that `str.rfind` does the searching.
"""

from collections.abc import Iterable

MEMORY_TOKENS = 30_000
CONTEXT_TOKENS = 24
"""How much of what came before a turn is remembered with it. That is what tells one tool's turn from another's."""
MAX_NGRAM = 32


def as_text(tokens: Iterable[int]) -> str:
    return "".join(map(chr, tokens))


class Drafter:
    """Looks in the sequence itself, for the document, and in earlier turns of any sequence, for the call syntax."""

    def __init__(self) -> None:
        self._memory = ""

    def remember(self, text: str, written: int) -> None:
        """`text` ends in a finished turn of `written` tokens."""
        self._memory = self._memory[-MEMORY_TOKENS:] + text[-written - CONTEXT_TOKENS :]

    def propose(self, text: str, limit: int) -> list[int]:
        own_length, own = _longest_match(text, text[:-1])
        other_length, other = _longest_match(text, self._memory)
        if own_length >= min(other_length, 12):
            return list(map(ord, text[own : own + min(limit, 4 * own_length)]))
        return list(map(ord, self._memory[other : other + min(limit, 4 * other_length)]))


def _longest_match(text: str, source: str) -> tuple[int, int]:
    """The length of the longest end of `text` that occurs in `source`, and where its latest occurrence stops."""
    low, high, stop = 0, min(MAX_NGRAM, len(text)), 0
    while low < high:
        length = (low + high + 1) // 2
        start = source.rfind(text[-length:])
        if start < 0:
            high = length - 1
        else:
            low, stop = length, start + length
    return low, stop
