"""The shipped tasks: the tiers, and a scenario to each other file. Importing this package registers them."""

from importlib import import_module

from ..core.registry import register
from .tiers import TIER_TASKS

_GROUPS = {
    "hazards": (
        "voided",
        "timeout",
        "undo",
        "endless",
        "premise",
        "truncated",
        "invariant",
        "claim",
        "tokenless",
        "erased",
        "lossy",
    ),
    "sharing": ("versioned", "events", "crdt", "evidence", "ownership", "turns", "messages", "lease"),
}

for _task in TIER_TASKS:
    register(_task)
for _group, _names in _GROUPS.items():
    for _name in _names:
        register(import_module(f".{_name}", __name__).SCENARIO, _group)
