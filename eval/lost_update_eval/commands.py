"""A user's command line, which is run with no shell."""

import re
import shlex
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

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
