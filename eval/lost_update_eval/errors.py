"""The errors that a command reports in one line, with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from .terminal import say


class BadInput(ValueError):
    """Something that the user passed cannot be used. The message names the cause."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Text to append to a message about an unknown `word`."""
    nearest = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


@contextmanager
def reported() -> Iterator[None]:
    """End the process with the message of a BadInput, and status 2."""
    try:
        yield
    except BadInput as error:
        say(f"Error: {error}")
        raise SystemExit(2) from None


@contextmanager
def as_bad_input() -> Iterator[None]:
    """For code that only checks values: its ValueError is the user's to read."""
    try:
        yield
    except ValueError as error:
        raise BadInput(str(error)) from error


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot write to {path}: {error}") from error
