"""`agent:module:function`: a user's function, plain or async, which is given the instruction and the tools."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Iterator
from types import MethodType
from typing import Any

from lost_update_env.errors import BadInput
from lost_update_env.terminal import say
from lost_update_env.tools.methods import as_method
from lost_update_env.tools.tool import Tool
from lost_update_env.tools.tool_set import offered
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.rollout import Rollout

from ...policy import Policy
from ..scripted import load_function, raised_at
from .episode import AgentEpisode


def agent_policy(name: str, options: ModelOptions) -> Policy:
    """It plays one episode at a time, since a user's code need not be safe in threads."""
    function, digest = load_function(name.removeprefix("agent:"))
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise BadInput(f"the policy {name} is a generator, which a call does not run")

    async def finished(running: Any) -> str | None:
        try:
            async with asyncio.timeout(options.timeout) as limit:
                await running
        except TimeoutError:
            if not limit.expired():
                raise
            return f"the agent timed out after {options.timeout:g} s"
        return None

    def play(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        shown = False
        for rollout in rollouts:
            episode = AgentEpisode(rollout)
            try:
                result = function(rollout.messages[1]["content"], _tools(episode))
                fault = asyncio.run(finished(result)) if inspect.isawaitable(result) else None
            except (Exception, SystemExit, asyncio.CancelledError) as error:  # it is the user's code
                fault = f"the agent crashed with {type(error).__name__}"
                if not shown:  # its text is never stored, since it may hold a key
                    say(f"The policy {name} {raised_at(error)}")
                    shown = True
            yield episode.leave(fault)

    return Policy(name, play, digest, pinned=False)


def _tools(episode: AgentEpisode) -> dict[str, Callable[..., str]]:
    """By name. Each has its JSON schema as `schema`, and a game's own tool its signature too."""
    env = episode.rollout.env

    def function(tool: Tool) -> Callable[..., str]:
        def call(*values: Any, **arguments: Any) -> str:
            if len(values) > len(tool.arguments):
                raise TypeError(f"{tool.name} takes {len(tool.arguments)} arguments")
            return str(episode.call(tool.name, dict(zip(tool.arguments, values, strict=False)) | arguments)["content"])

        call.__doc__ = tool.description
        if tool.checked:  # no `wraps`: an SDK that unwraps it would call past the record
            method = MethodType(as_method(tool), env)
            call.__doc__, call.__annotations__ = method.__doc__, method.__annotations__
            call.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
        call.__name__, call.schema = tool.name, tool.spec["function"]  # type: ignore[attr-defined]
        return call

    return {name: function(tool) for name, tool in offered(env).items()}
