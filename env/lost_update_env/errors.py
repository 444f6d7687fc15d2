"""The errors that a command reports in one line, with no traceback."""

import errno
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from .terminal import say


class BadInput(ValueError):
    """Something that the user passed cannot be used. The message names the cause."""


class TrainingFailed(Exception):
    """A phase of training ran to its end, and its adapter is of no use."""


class PolicyFailed(Exception):
    """A user's own policy raised an exception."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Text to append to a message about an unknown `word`."""
    nearest = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


@contextmanager
def reported() -> Iterator[None]:
    """End the process with the message of a BadInput and status 2, or of a TrainingFailed and status 1."""
    try:
        yield
    except (BadInput, TrainingFailed) as error:
        say(f"Error: {error}")
        raise SystemExit(2 if isinstance(error, BadInput) else 1) from None


@contextmanager
def failure_status() -> Iterator[None]:
    """End the process with status 4 on any other exception. Python's own 1 would pass for a verdict on the scores."""
    try:
        yield
    except (PolicyFailed, OSError) as error:
        say(f"Error: {error}")
        raise SystemExit(4) from None
    except Exception:
        traceback.print_exc()
        raise SystemExit(4) from None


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
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror, str(path)) from error  # no fault of the path
        raise BadInput(f"cannot write to {path}: {error}") from error
