"""From the names on a command line to policies. Every name is checked before any episode is played."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lost_update_env import SCRIPTS, Options
from lost_update_env.baselines.by_name import script_names

from ..errors import BadInput, suggestion
from ..policy import Policy
from ..results.runs import Run
from ..runtime.options import ModelOptions
from ..shipped import ADAPTERS
from .scripted import function_policy, script_policy

if TYPE_CHECKING:
    from ..runtime.weights import Weights

_FUNCTION = re.compile(r"[\w.]+:\w+")


class Kind(NamedTuple):
    """A kind of policy that needs no weights on this machine. Any other name is a local model's."""

    matches: Callable[[str], object]
    make: Callable[[str, ModelOptions], Policy]


def _is_script(name: str) -> bool:
    return name.lower() in script_names() and (name.lower() in SCRIPTS or not Path(name).is_dir())


def _endpoint(name: str, options: ModelOptions) -> Policy:
    from .endpoint import endpoint_policy

    return endpoint_policy(name, options)


KINDS = (
    Kind(_is_script, lambda name, options: script_policy(name.lower())),
    Kind(lambda name: name.startswith("openai:"), _endpoint),
    Kind(_FUNCTION.fullmatch, lambda name, options: function_policy(name)),
)


def _kind_of(name: str) -> Kind | None:
    return next((kind for kind in KINDS if kind.matches(name)), None)


def check_name(name: str) -> None:
    """Refuse what can be no policy at all. Nothing is loaded or fetched."""
    if not (_kind_of(name) or name in ADAPTERS or "/" in name or Path(name).is_dir()):
        raise BadInput(
            f"unknown policy {name!r}: give a script, a model, an adapter, a run, openai:MODEL or module:function."
            + suggestion(name, [*script_names(), *ADAPTERS])
        )


def resolve(names: Sequence[str], options: ModelOptions, game: Options, tiers: Sequence[str] = ()) -> list[Policy]:
    """torch and the `openai` client are imported only where a name needs them, so scripts start at once.

    `tiers` names those that will be played, so that a local model gets room for the scenarios among them.
    """
    kinds = {name: _kind_of(name) for name in (name.rstrip("/") or name for name in names)}
    for name in kinds:
        check_name(name)
    local = {name: _local_weights(name) for name, kind in kinds.items() if kind is None}
    if local:
        from .local import LocalModels

        models = LocalModels([weights for found in local.values() for weights in found.values()], options, game, tiers)
        options = replace(options, temperature=models.options.temperature)  # one temperature for all that are compared
    policies = []
    for name, kind in kinds.items():
        if kind:
            policies.append(kind.make(name, options))
        else:
            distinct = {(policy := models.policy(*each)).weights: policy for each in local[name].items()}
            policies += distinct.values()  # `best` and `final` take the place of the checkpoints that they equal
    return list({policy.name: policy for policy in policies}.values())


def _local_weights(name: str) -> "dict[str, Weights]":
    """A run stands for all of its adapters."""
    from ..runtime.weights import find_weights

    run = Run(Path(name))
    found = {each: find_weights(each) for each in (map(str, run.adapters()) if run.exists() else [name])}
    if not found:
        raise BadInput(f"the run {name} has no checkpoint yet")
    return found
