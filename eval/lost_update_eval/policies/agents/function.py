"""`agent:module:function`: a user's function, plain or async, which is given the instruction and the tools."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

from lost_update_env import tools_of

from ...errors import BadInput
from ...messages import tool_schemas
from ...policy import Policy
from ...rollout import Rollout
from ...runtime.options import ModelOptions
from ...terminal import say
from ..scripted import load_function, raised_at
from .seat import Seat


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
            seat = Seat(rollout)
            try:
                result = function(rollout.messages[1]["content"], _tools(seat))
                fault = asyncio.run(finished(result)) if inspect.isawaitable(result) else None
            except (Exception, SystemExit, asyncio.CancelledError) as error:  # it is the user's code
                fault = f"the agent crashed with {type(error).__name__}"
                if not shown:  # its text is never stored, since it may hold a key
                    say(f"The policy {name} {raised_at(error)}")
                    shown = True
            yield seat.leave(fault)

    return Policy(name, play, digest, pinned=False)


def _tools(seat: Seat) -> dict[str, Callable[..., str]]:
    """By name. Each has its JSON schema as `schema`, and a game's own tool its signature too."""
    env = seat.rollout.env
    methods = {} if env.outside_schemas else tools_of(env)

    def tool(schema: dict[str, Any]) -> Callable[..., str]:
        def call(*values: Any, **arguments: Any) -> str:
            if len(values) > len(names := schema["parameters"].get("properties", ())):
                raise TypeError(f"{schema['name']} takes {len(names)} arguments")
            given = dict(zip(names, values, strict=False))
            return seat.call(schema["name"], given | arguments)

        call.__doc__ = schema["description"]
        if method := methods.get(schema["name"]):
            wraps(method)(call)
            call.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
            del call.__wrapped__  # type: ignore[attr-defined]  # an SDK that unwraps it would call past the record
        call.__name__, call.schema = schema["name"], schema  # type: ignore[attr-defined]
        return call

    return {each["function"]["name"]: tool(each["function"]) for each in tool_schemas(env)}
