"""Whether an instruction says where a new item goes. If it does not, any place in the list is right."""

import re

from ...edits import Append
from ...state.leaves import dotted
from .intents import in_words

_PLACES = re.compile(
    r"\b(append|prepend|extend|end|last|first|top|bottom|start|beginning|front|head|before|after|above|below|between|"
    r"order|sorted|alphabetical(ly)?|second|third)\b",
    re.IGNORECASE,
)


def names_a_place(instruction: str, *quoted: str) -> bool:
    """For anybody's words. `quoted` holds names and new text, such as a list called "Before a release"."""
    for each in sorted(filter(None, quoted), key=len, reverse=True):
        instruction = re.sub(rf"(?<!\w){re.escape(each)}(?!\w)", " ", instruction)
    return bool(_PLACES.search(instruction))


def asks_for_the_end(instruction: str, edit: Append) -> bool:
    """For the game's own wordings, among which other prose may stand."""
    item = rf'"?{re.escape(in_words(edit.item).removeprefix(chr(34)).removesuffix(chr(34)))}"?'
    pattern = rf"\bappend {item} to |{item} at the end of |\bextend {re.escape(dotted(edit.path))} with {item}"
    return bool(re.search(pattern, instruction, re.IGNORECASE))
