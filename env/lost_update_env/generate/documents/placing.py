"""Whether an instruction says where a new item goes. If it does not, any place in the list is right."""

import re

from ...edits import Append
from ...state.leaves import dotted
from .intents import in_words

_PLACES = re.compile(
    r"\b(append|prepend|extend|end|last|first|top|bottom|start|beginning|front|head|order|sorted|alphabetical(ly)?|"
    r"second|third)\b",
    re.IGNORECASE,
)
_BESIDE = re.compile(r"\b(?:before|after|above|below|between)\W+(?:the\W+)?(?:(line|item|entry|row|step)|(\w+))", re.I)


def names_a_place(instruction: str, text: str, *quoted: str) -> bool:
    """For anybody's words about `text`. So "before lint" does if the text has `lint`, and "before we ship" does not.

    `quoted` holds names and new text, such as a list called "Last steps".
    """
    for each in sorted(filter(None, quoted), key=len, reverse=True):
        instruction = re.sub(rf"(?<!\w){re.escape(each)}(?!\w)", " ", instruction)
    beside = (line or re.search(rf"\b{word}\b", text, re.IGNORECASE) for line, word in _BESIDE.findall(instruction))
    return bool(_PLACES.search(instruction) or any(beside))


def asks_for_the_end(instruction: str, edit: Append) -> bool:
    """For the game's own wordings, among which other prose may stand."""
    item = rf'"?{re.escape(in_words(edit.item).removeprefix(chr(34)).removesuffix(chr(34)))}"?'
    pattern = rf"\bappend {item} to |{item} at the end of |\bextend {re.escape(dotted(edit.path))} with {item}"
    return bool(re.search(pattern, instruction, re.IGNORECASE))
