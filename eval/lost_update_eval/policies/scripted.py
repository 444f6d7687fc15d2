"""Policies written in Python: the shipped scripts, and a user's own function."""

import copy
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from lost_update_env import Call, scripts_for
from lost_update_env.errors import BadInput, PolicyFailed
from lost_update_runtime.messages import Message, call_message, tool_schemas
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.rollout import Rollout

from ..messages import from_openai
from ..own_code import code_digest
from ..plugins import import_own
from ..policy import Policy


def script_policy(name: str, style: str = "replace") -> Policy:
    """Plays the script of that name on each task that has one."""

    def play(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        return (rollout.follow(scripts_for(rollout.key.tier, style)[name]) for rollout in rollouts)

    return Policy(name, play, plays=lambda tier: name in scripts_for(tier, style))


def load_function(name: str) -> tuple[Callable[..., Any], str | None]:
    """With a digest of its code in the place of weights, so that an edited one is not credited with old episodes."""
    module, _, attribute = name.partition(":")
    try:
        loaded = import_own(module)
        function = getattr(loaded, attribute)
    except Exception as error:  # it is the user's code
        raise BadInput(f"cannot load the policy {name}: {error}") from error
    if not callable(function):
        raise BadInput(f"the policy {name} is not a function")
    source = getattr(loaded, "__file__", None)
    return function, source and code_digest([Path(source)])


def raised_at(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"raised {type(error).__name__}: {error} ({place.filename}, line {place.lineno})"


def function_policy(name: str, options: ModelOptions) -> Policy:
    """`module:function`. It takes the messages and the tool schemas, and returns a `Call` or an assistant message."""
    function, digest = load_function(name)

    def next_turn(rollout: Rollout) -> Message:
        given = copy.deepcopy((rollout.messages, tool_schemas(rollout.env)))
        try:
            turn = function(*given)
        except (Exception, SystemExit) as error:
            raise PolicyFailed(f"the policy {name} {raised_at(error)}") from error
        if not isinstance(turn, Call | dict):
            raise BadInput(f"the policy {name} must return a Call or a message, not {type(turn).__name__}")
        try:
            return from_openai(call_message(*turn) if isinstance(turn, Call) else turn)
        except (LookupError, TypeError, AttributeError) as error:
            raise BadInput(
                f"the policy {name} returned a tool call that cannot be read ({error}): "
                "it needs a function with its name, and arguments that JSON can hold"
            ) from error

    def play(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        for rollout in rollouts:
            while not rollout.over:
                rollout.take(next_turn(rollout))
            yield rollout

    sampling = {"system_prompt": options.prompt_digest} if options.system_prompt else None
    return Policy(name, play, digest, sampling, pinned=False, system_prompt=options.system_prompt)
