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


def from_anywhere(words: list[str], own_name: str) -> list[str]:
    """With the full path of the program, and of each file or folder that a word or a `--flag=` names.

    A path has a dot or a slash, so `run` stays a word beside a folder of that name. `own_name` stays too.
    """

    def in_full(word: str) -> str:
        flag, value = word.split("=", 1) if word.startswith("-") and "=" in word else ("", word)
        is_path = re.search(r"[./]", value) and os.path.normpath(value) not in (os.curdir, own_name)
        if is_path and os.path.exists(value):  # noqa: PTH110  # `Path` raises for a word that is too long to be a name
            return (flag and f"{flag}=") + str(Path(value).absolute())
        return word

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
