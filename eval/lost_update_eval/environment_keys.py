"""Keeping the keys in this process's environment out of what a program leaves behind."""

import os
import re

HIDDEN = "[key]"
SECRET_NAME = re.compile(r"key$|secret|password|authorization|credential|token$", re.IGNORECASE)
SHORTEST = 8
"""A shorter value, such as `none`, is no key, and may well be a word of the text."""


def without_keys(text: str, public: str = "") -> str:
    """A value that stands in `public` is left as it is."""
    values = {value.strip() for name, value in os.environ.items() if SECRET_NAME.search(name)}
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= SHORTEST and value not in public:
            text = text.replace(value, HIDDEN)
    return text
