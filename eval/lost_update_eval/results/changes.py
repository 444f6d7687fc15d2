"""Comparing what a run, a sweep's cell or an evaluation was stored with, and what is now asked for."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from lost_update_env.errors import BadInput

Settings = Mapping[str, Any]


def fingerprint(*parts: Any) -> str:
    """Of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def changes(stored: Settings, asked: Settings) -> str:
    """Such as `seed was 0, now 1; beta was None, now 0.1`. Empty if they agree."""
    differing = (key for key in sorted({*stored, *asked}) if stored.get(key) != asked.get(key))
    return "; ".join(f"{key} was {stored.get(key)}, now {asked.get(key)}" for key in differing)


def refuse_changes(finding: str, stored: Settings, asked: Settings, remedy: str) -> None:
    if found := changes(stored, asked):
        raise BadInput(f"{finding} ({found}): {remedy}")
