"""Which of a folder's episodes an evaluation can go on from."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from lost_update_env.errors import BadInput, writing_to
from lost_update_env.options import OPTIONS, RULES_VERSION
from lost_update_env.terminal import say

from ..policy import Policy
from .changes import fingerprint, refuse_changes
from .records import Conditions, Record
from .replay import carried_over


def default_folder(policies: Sequence[Policy], conditions: Conditions, env_url: str | None = None) -> Path:
    """The same for the same command, so that running it again continues."""
    identity = [(each.name, each.weights, each.setup, each.source, each.sampling) for each in policies]
    # An option at its default is left out, so that a new one renames no folder.
    options = {name: value for name, value in vars(conditions.options).items() if value != OPTIONS[name].default}
    return Path("runs") / f"eval-{fingerprint(identity, conditions.split, options, env_url)[:8]}"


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
    carried = list(filter(None, map(carried_over, earlier.values())))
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
    asked = _game(conditions)
    for other in {record.conditions for record in stored}:
        # Earlier rules read the same files otherwise. Their episodes are pooled with none of today's.
        reread = {} if other.options.rules_version == RULES_VERSION else {"documents_digest": asked["documents_digest"]}
        refuse_changes(f"{out} holds episodes with other settings", _game(other) | reread, asked, "pass another --out")
    remedy = "pass another --out, or label the policy as NAME=POLICY"
    for old in {(record.policy, record.backend, record.setup): record for record in stored}.values():
        finding = f"{out} holds {old.policy} with other settings"
        for new in policies:
            if old.policy == new.name:
                was = _identity(old) | {"backend": old.backend or new.backend}  # format 1 does not say
                refuse_changes(finding, was, _identity(new) | {"backend": new.backend}, remedy)
                if old.setup and old.setup != new.setup:
                    raise BadInput(f"{out} holds {old.policy} with another base model, config or tokenizer: {remedy}")
            elif (was := _shared_sampling(old)) and (now := _shared_sampling(new)):
                refuse_changes(finding, was, now, remedy)


def _game(conditions: Conditions) -> dict[str, Any]:
    return {"split": conditions.split, **conditions.named_options(), "rules_version": None}


def _shared_sampling(player: Policy | Record) -> dict[str, Any]:
    """What all models in a folder must agree on. Empty for a script, and for a policy with a label."""
    sampling = {} if player.labelled else player.sampling or {}
    return {key: sampling.get(key) for key in ("temperature", "top_p")} if "temperature" in sampling else {}
