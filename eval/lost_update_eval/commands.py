"""A user's command line, which is run with no shell."""

import os
import re
import shlex
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lost_update_env.errors import BadInput


def command_words(command: str, what: str) -> list[str]:
    """No error quotes the arguments, since one may be a key."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise BadInput(f"cannot read the command of {what}: {error}") from None
    if not words or "=" in words[0]:
        raise BadInput(
            f"the command of {what} must start with a program. It runs with no shell, so export variables first"
        )
    if not shutil.which(words[0]):
        raise BadInput(f"cannot run {what}: there is no program {words[0]}")
    return words


def named_path(word: str) -> Path | None:
    """The file or folder that a word or a `--flag=` names. It needs a dot or a slash, so `run` is only a word."""
    value = word.partition("=")[2] if word.startswith("-") else word
    exists = os.path.exists(value)  # noqa: PTH110  # `Path` raises for a word that is too long to be a name
    return Path(value) if exists and re.search(r"[./]", value) and Path(value) != Path() else None


def from_anywhere(words: list[str], own_name: str) -> list[str]:
    """With the full path of the program, and of each file or folder that is named, but for `own_name`."""

    def in_full(word: str) -> str:
        if (path := named_path(word)) in (None, Path(own_name)):
            return word
        return "".join(word.partition("=")[:2] if word.startswith("-") else ()) + str(Path(path or "").absolute())

    return [str(Path(shutil.which(words[0]) or words[0]).absolute()), *map(in_full, words[1:])]


def filled_in(words: list[str], **values: str) -> list[str]:
    """In one pass, so that a value which holds `{name}` stays as it is."""
    return [re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), word) for word in words]


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that no child process is left running."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if in_main and signal.getsignal(each) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
