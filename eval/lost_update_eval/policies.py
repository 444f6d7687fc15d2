"""From the names on a command line to policies. Every name is checked before any episode is played."""

import re
from collections.abc import Sequence
from pathlib import Path

from lost_update_env import SCRIPTS, Options
from lost_update_env.baselines.by_name import script_names

from .errors import BadInput, suggestion
from .policy import ModelOptions, Policy
from .runs import Run
from .scripted import function_policy, script_policy
from .shipped import ADAPTERS

_FUNCTION = re.compile(r"[\w.]+:\w+")


def check_name(name: str) -> None:
    """Refuse what can be no policy at all. Nothing is loaded or fetched."""
    known = (
        name.lower() in script_names() or name in ADAPTERS or name.startswith("openai:") or _FUNCTION.fullmatch(name)
    )
    if not known and "/" not in name and not Path(name).is_dir():
        raise BadInput(
            f"unknown policy {name!r}: give a script, a model, an adapter, a run, openai:MODEL or module:function."
            + suggestion(name, [*script_names(), *ADAPTERS])
        )


def resolve(names: Sequence[str], options: ModelOptions, game: Options, tiers: Sequence[str] = ()) -> list[Policy]:
    """torch and the `openai` client are imported only where a name needs them, so scripts start at once.

    `tiers` names those that will be played, so that a local model gets room for the scenarios among them.
    """
    policies = []
    models = None
    for name in dict.fromkeys(name.rstrip("/") or name for name in names):
        check_name(name)
        if name.lower() in script_names() and (name.lower() in SCRIPTS or not Path(name).is_dir()):
            policies.append(script_policy(name.lower()))
        elif name.startswith("openai:"):
            from .endpoint import endpoint_policy

            policies.append(endpoint_policy(name, options))
        elif _FUNCTION.fullmatch(name):
            policies.append(function_policy(name))
        else:
            from .weights import find_weights

            run = Run(Path(name))
            found = {each: find_weights(each) for each in (map(str, run.adapters()) if run.exists() else [name])}
            if not found:
                raise BadInput(f"the run {name} has no checkpoint yet")

            from .local import LocalModels

            models = models or LocalModels(options, game, tiers)
            distinct = {(policy := models.policy(*each)).weights: policy for each in found.items()}
            policies += distinct.values()  # `best` and `final` take the place of the checkpoints that they equal
    return list({policy.name: policy for policy in policies}.values())
