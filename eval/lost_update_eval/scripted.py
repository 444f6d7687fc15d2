"""Policies written in Python: the shipped scripts, and a user's own function."""

import copy
import hashlib
import importlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from lost_update_env import Call, Script, run_script

from .errors import BadInput
from .messages import call_message, from_openai, result_message, tool_schemas
from .policy import Policy
from .rollout import Rollout


def script_policy(name: str, script: Script) -> Policy:
    def play(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        for rollout in rollouts:
            for call, result in run_script(script, rollout.env):
                rollout.messages += [call_message(*call), result_message(call.name, result)]
            yield rollout

    return Policy(name, play)


def function_policy(name: str) -> Policy:
    """`module:function`. It takes the messages and the tool schemas, and returns a `Call` or an assistant message."""
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # an installed command does not look there by itself
    try:
        loaded = importlib.import_module(module)
        function = getattr(loaded, attribute)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise BadInput(f"cannot load the policy {name}: {error}") from error
    if not callable(function):
        raise BadInput(f"the policy {name} is not a function")

    def play(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        tools = tool_schemas()
        for rollout in rollouts:
            while not rollout.over:
                turn = function(copy.deepcopy(rollout.messages), tools)
                if not isinstance(turn, Call | dict):
                    raise BadInput(f"the policy {name} must return a Call or a message, not {type(turn).__name__}")
                rollout.take(from_openai(call_message(*turn) if isinstance(turn, Call) else turn))
            yield rollout

    # Its source stands for its weights, so that an edited policy is not credited with its old episodes.
    source = getattr(loaded, "__file__", None)
    return Policy(name, play, source and hashlib.sha256(Path(source).read_bytes()).hexdigest())
