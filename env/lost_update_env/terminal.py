"""Writing to the terminal, where text from a model or a user must stay text."""

import os
import sys


def printable(text: str) -> str:
    """Escape sequences and other control characters, spelt out."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def quiet_libraries() -> None:
    """Silence TRL's warning about experimental features, and the tokenizers' warning about forks."""
    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
