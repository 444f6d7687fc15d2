"""From the names on a command line to policies. Every name is checked before any episode is played."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from lost_update_env import SCRIPTS, Options
from lost_update_env.baselines.by_name import script_names
from lost_update_env.errors import BadInput, suggestion
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.shipped import ADAPTERS

from ..policy import ENDPOINT, Policy
from ..results.runs import Run
from .scripted import script_policy

if TYPE_CHECKING:
    from lost_update_runtime.weights import Weights

PROGRAM = "cmd:"
KINDS = {
    f"{PROGRAM}.*": "agents.program:program_policy",
    r"agent:[\w.]+:\w+": "agents.function:agent_policy",
    f"{ENDPOINT}.*": "endpoints.policy:endpoint_policy",
    r"[\w.]+:\w+": "scripted:function_policy",
}
"""What makes a policy from such a name and the `ModelOptions`. Any other name is a script's or a local model's."""
_LABELLED = re.compile(r"(\w[\w .+-]*)=(.+)", re.DOTALL)


def _is_script(name: str) -> bool:
    return name.lower() in script_names() and (name.lower() in SCRIPTS or not Path(name).is_dir())


def _kind_of(name: str) -> str | None:
    return next((maker for pattern, maker in KINDS.items() if re.fullmatch(pattern, name, re.DOTALL)), None)


def _label_and_name(given: str) -> tuple[str | None, str]:
    """`NAME=POLICY` labels a policy, unless that is a path that exists, as a sweep's are."""
    exists = os.path.exists(given)  # noqa: PTH110  # `Path` raises for a command that is too long to be a name
    match = None if exists else _LABELLED.fullmatch(given)
    label, name = (match[1].strip(), match[2]) if match else (None, given)
    return label, name if name.startswith(PROGRAM) else name.rstrip("/") or name


def is_program(given: str) -> bool:
    return _label_and_name(given)[1].startswith(PROGRAM)


def check_name(given: str) -> None:
    """Refuse what can be no policy at all. Nothing is loaded or fetched."""
    label, name = _label_and_name(given)
    if label and label.lower() in script_names():
        raise BadInput(f"{label} is a script's name, and cannot be a label")
    if not (_is_script(name) or _kind_of(name) or name in ADAPTERS or "/" in name or Path(name).is_dir()):
        raise BadInput(
            f"unknown policy {name!r}: give a script, a model, an adapter, a run, openai:MODEL, cmd:COMMAND, "
            "agent:module:function or module:function." + suggestion(name, [*script_names(), *ADAPTERS])
        )


def resolve(names: Sequence[str], options: ModelOptions, game: Options, tiers: Sequence[str] = ()) -> list[Policy]:
    """torch and the `openai` client are imported only where a name needs them, so scripts start at once.

    `tiers` names those that will be played, so that a local model gets room for the scenarios among them.
    """
    for name in names:
        check_name(name)
    asked = list(dict.fromkeys(map(_label_and_name, names)))
    shown = [label or name for label, name in asked]
    if twice := [name for name in shown if shown.count(name) > 1]:
        raise BadInput(f"two policies are called {twice[0]}")
    local = {name: _local_weights(name) for _, name in asked if not (_is_script(name) or _kind_of(name))}
    if local:
        from .local import LocalModels

        models = LocalModels([weights for found in local.values() for weights in found.values()], options, game, tiers)
        options = replace(options, temperature=models.options.temperature)  # one temperature for all that are compared
    policies = []
    for label, name in asked:
        if _is_script(name):
            if game.tool_server:
                raise BadInput(f"the script {name} does not know the tools of --mcp-server")
            found = [script_policy(name.lower(), game.style)]
        elif maker := _kind_of(name):
            found = [resolve_name(f"{__package__}.{maker}")(name, options)]
        else:  # `best` and `final` take the place of the checkpoints that they equal
            found = list({(policy := models.policy(*each)).weights: policy for each in local[name].items()}.values())
        if command := found[0].in_folder:
            from ..workspace.folder import check_playable

            if game.tool_server:
                raise BadInput("a command without {mcp_url} has tools of its own, and cannot play with --mcp-server")
            check_playable("a command without {mcp_url}", command.words, game, tiers)
        for policy in found:
            if label:
                source = None if name in local else policy.name
                part = "" if source or policy.name == name else f"/{Path(policy.name).name}"  # one of a run's adapters
                policy = replace(policy, name=label + part, labelled=True, source=source)
            policies.append(policy)
    by_name = {policy.name: policy for policy in policies}
    if clash := [policy.name for policy in policies if _played(policy) != _played(by_name[policy.name])]:
        raise BadInput(f"two policies are called {clash[0]}: label them as NAME=POLICY")
    if options.system_prompt and not any(policy.system_prompt for policy in policies):
        raise BadInput("none of these policies reads --system-prompt: an agent brings its own, and a script needs none")
    return list(by_name.values())


def _played(policy: Policy) -> tuple[str | None, str | None]:
    return policy.weights, policy.setup


def _local_weights(name: str) -> "dict[str, Weights]":
    """A run stands for all of its adapters."""
    from lost_update_runtime.weights import find_weights

    run = Run(Path(name))
    found = {each: find_weights(each) for each in (map(str, run.adapters()) if run.exists() else [name])}
    if not found:
        raise BadInput(f"the run {name} has no checkpoint yet")
    return found
