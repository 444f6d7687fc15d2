"""JSON text in and out: what a tool accepts as `content`, and how results are written."""

import json
import math
import re
from itertools import accumulate
from typing import Any

from .leaves import Document

MAX_BYTES = 1 << 20
MAX_DEPTH = 64

compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


class Refusal(Exception):
    """A call that the game turns down. It becomes the call's result."""

    def __init__(self, status: int, error: str, **details: Any) -> None:
        self.result = {"ok": False, "status": status, "error": error, **details}


def as_result(result: dict[str, Any]) -> str:
    """With `<` escaped, as JSON allows, so that no server takes a tag for a control token."""
    return compact(result).replace("<", "\\u003c")


def nested_deeper(text: str, levels: int) -> bool:
    """Measured on the text, because a parser gives up at a depth that depends on the caller's stack."""
    if text.count("{") + text.count("[") <= levels:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
    return any(depth > levels for depth in accumulate(steps))


def _check_size(content: str) -> None:
    if len(content) > MAX_BYTES or len(content.encode(errors="surrogatepass")) > MAX_BYTES:
        raise Refusal(413, "too_large", message=f"content is larger than {MAX_BYTES} bytes")


def parse_content(content: object) -> Document:
    """The object that `content` holds. It may be JSON text, or the object itself."""
    too_deep = f"content is nested deeper than {MAX_DEPTH} levels"
    try:
        if isinstance(content, dict):
            content = json.dumps(content, separators=(",", ":"), ensure_ascii=False)
        if not isinstance(content, str):
            raise TypeError("content must be JSON text that holds an object")
        _check_size(content)
        if nested_deeper(content, MAX_DEPTH):
            raise Refusal(413, "too_large", message=too_deep)
        document = decode(content)
        if not isinstance(document, dict):
            raise TypeError("content must hold a JSON object")
    except RecursionError:
        raise Refusal(413, "too_large", message=too_deep) from None
    except (ValueError, TypeError) as error:
        raise Refusal(400, "invalid_json", message=str(error)[:200]) from None
    return document


def _object(pairs: list[tuple[str, Any]]) -> Document:
    found = dict(pairs)
    if len(found) < len(pairs):
        repeated = next(key for key, _ in pairs if found.pop(key, pairs) is pairs)
        raise ValueError(f"duplicate key {repeated!r}")
    return found


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text} is not a finite number")
    return number


decode = json.JSONDecoder(object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite).decode


def clean_text(text: str) -> str:
    """With no byte order mark, Unix line ends and one final newline. None of those counts in a text document."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n") + "\n"


def parse_text(content: object) -> Document:
    """A text document is held as `{"text": ...}`."""
    if not isinstance(content, str):
        raise Refusal(400, "invalid_argument", message="content must be a string")
    _check_size(content)
    return {"text": clean_text(content)}


def text_in(document: Document) -> str:
    """A deleted text document is empty."""
    return str(document.get("text", ""))
