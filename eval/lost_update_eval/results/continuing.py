"""Which of a folder's episodes an evaluation can go on from."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from lost_update_env.errors import BadInput, writing_to
from lost_update_env.options import OPTIONS, RULES_VERSION
from lost_update_env.terminal import say

from ..policy import Policy
from .records import Conditions, Record
from .replay import played_again, replay


def default_folder(policies: Sequence[Policy], conditions: Conditions, env_url: str | None = None) -> Path:
    """The same for the same command, so that running it again continues."""
    identity = [(each.name, each.weights, each.setup, each.source, each.sampling) for each in policies]
    # An option at its default is left out, so that a new one renames no folder.
    options = {name: value for name, value in vars(conditions.options).items() if value != OPTIONS[name].default}
    command = json.dumps([identity, conditions.split, options, env_url], sort_keys=True)
    return Path("runs") / f"eval-{hashlib.sha256(command.encode()).hexdigest()[:8]}"


def fresh_folder(wanted: Path) -> Path:
    """Makes `wanted`, or else the first of `wanted-2`, `wanted-3` and so on that is not there yet."""
    with writing_to(wanted):
        wanted.parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            folder = wanted if number == 1 else wanted.with_name(f"{wanted.name}-{number}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
    return folder


def continued(stored: list[Record], policies: Sequence[Policy], conditions: Conditions, out: Path) -> list[Record]:
    """What the folder's file should hold before these policies play. Refuses one that they cannot be added to."""
    identities = {policy.name: _identity(policy) for policy in policies}
    stored = [
        record
        for record in _under_present_paths(stored, policies, out)
        # An attempt that got no score, such as one with a wrong URL, does not bind the name to its settings.
        if record.reward is not None or identities.get(record.policy) in (None, _identity(record))
    ]
    _refuse_other_settings(stored, policies, conditions, out)
    names = {policy.name for policy in policies}
    current = {(record.policy, record.key) for record in stored if record.rules_version == RULES_VERSION}
    earlier = {
        (record.policy, record.key): record
        for record in stored
        if record.policy in names and record.reward is not None and (record.policy, record.key) not in current
    }
    carried = [played_again(record) for record in earlier.values() if not replay(record)]
    if earlier:
        say(f"{len(earlier)} episodes were played under earlier rules. {len(carried)} of them hold under today's.")
    return stored + carried


def _identity(player: Policy | Record) -> dict[str, Any]:
    return {"weights": player.weights, "policy": player.source, **(player.sampling or {})}


def _under_present_paths(stored: list[Record], policies: Sequence[Policy], out: Path) -> list[Record]:
    """An adapter inside the folder is named by its path, which changes when the folder is moved."""
    inside = {
        (policy.weights, policy.adapter.name): policy.name
        for policy in policies
        if policy.adapter and not policy.labelled and policy.adapter.resolve().is_relative_to(out.resolve())
    }
    asked = {policy.name for policy in policies}

    def present(record: Record) -> Record:
        name = inside.get((record.weights, Path(record.policy).name))
        moved = name and "/" in record.policy and record.policy not in asked and not record.labelled
        return record.model_copy(update={"policy": name}) if moved else record

    return [present(record) for record in stored]


def _refuse_other_settings(stored: list[Record], policies: Sequence[Policy], conditions: Conditions, out: Path) -> None:
    def refuse(subject: str, old: dict[str, Any], new: dict[str, Any], way: str = "pass another --out") -> None:
        if changes := [
            f"{key} was {old.get(key)}, now {new.get(key)}" for key in old | new if old.get(key) != new.get(key)
        ]:
            raise BadInput(f"{out} holds {subject} with other settings ({'; '.join(changes)}): {way}")

    def game(each: Conditions) -> dict[str, Any]:
        return {"split": each.split, **each.named_options(), "rules_version": None}

    for other in {record.conditions for record in stored}:
        refuse("episodes", game(other), game(conditions))
    label = "pass another --out, or label the policy as NAME=POLICY"
    for old in {(record.policy, record.backend, record.setup): record for record in stored}.values():
        for new in policies:
            if old.policy == new.name:
                refuse(old.policy, _identity(old), _identity(new), label)
                if old.backend:  # format 1 does not say
                    refuse(old.policy, {"backend": old.backend}, {"backend": new.backend}, label)
                if old.setup and old.setup != new.setup:
                    raise BadInput(f"{out} holds {old.policy} with another base model, config or tokenizer: {label}")
            elif all("temperature" in (each.sampling or {}) for each in (old, new)) and not (
                old.labelled or new.labelled
            ):
                was, now = [
                    {key: (each or {}).get(key) for key in ("temperature", "top_p")}
                    for each in (old.sampling, new.sampling)
                ]
                refuse(old.policy, was, now, label)
