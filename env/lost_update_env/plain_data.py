"""Checking the data of a user's dialect or task file, with errors that name the place."""

import re
from collections.abc import Collection
from typing import Any

Place = tuple[str | int, ...]


class Invalid(ValueError):
    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


def mapping_at(place: Place, value: object, keys: Collection[str] | None = None) -> dict[str, Any]:
    """With `keys`, it may hold no others, and their letter case does not count."""
    if not isinstance(value, dict):
        raise Invalid(place, f"{_subject(place)} must hold `key: value` pairs")
    if keys is None:
        return value
    found: dict[str, Any] = {}
    for key, item in value.items():
        if key.lower() not in keys:
            raise Invalid((*place, key), f"unknown key {key!r}: choose from {', '.join(keys)}")
        if found.setdefault(key.lower(), item) is not item:
            raise Invalid((*place, key), f"{key} is a duplicate")
    return found


def text_at(place: Place, value: object, most: int, least: int = 1) -> str:
    if not isinstance(value, str) or not least <= len(value) <= most or re.search("[\0\ud800-\udfff]", value):
        raise Invalid(place, f"{_subject(place)} must be text of {least} to {most:,} characters")
    return str(value)


def _subject(place: Place) -> str:
    return next((key for key in reversed(place) if isinstance(key, str)), "an entry" if place else "the file")
