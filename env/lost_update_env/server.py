"""The game as an OpenEnv server. It needs the `server` extra."""

import asyncio
import json
import os
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from openenv.core.env_server import (
    CallToolAction,
    CallToolObservation,
    ConcurrencyConfig,
    Environment,
    ListToolsAction,
    ListToolsObservation,
    Observation,
    State,
    Tool,
    ToolError,
    ToolErrorType,
    create_app,
)
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from .core.grading import WIRE_FIELDS
from .core.registry import check_variations
from .generate.own_files.library import read_library
from .options import OPTIONS, Options, is_path
from .origins import SameOrigin, allowed_hosts
from .state.content import MAX_BYTES, compact
from .tools.by_task import make_env
from .tools.tool_set import ToolSet, keep_no_exchanges, offered, resolved, step

MAX_MESSAGE_BYTES = 4 * MAX_BYTES
MAX_SESSION_BYTES = 10 << 20
"""Of memory, by `_footprint`. The commit log keeps every version of a document, and the rival's too."""
LIGHT_BYTES = 256 << 10
"""Past this much in an episode, a call can take long enough to hold up the other sessions."""
MAX_ID_CHARACTERS = 255
IDLE_SECONDS = 600
"""A session that was opened over plain HTTP has no connection whose loss could free it."""

_OPTIONS = {name for name, option in OPTIONS.items() if not option.derived and not option.folder}
"""A client never names a path on the server."""


class ToolResult(CallToolObservation):  # type: ignore[misc]
    data: Any = None
    """The result again. Over HTTP, OpenEnv's `MCPToolClient` gives this field, or else the whole observation."""


class LostUpdateEnvironment(Environment):  # type: ignore[misc]
    """One session. An ordinary call is quicker than a switch of threads, so it runs on the event loop."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, defaults: Options = Options(), tier: str | None = None) -> None:
        """`defaults` and `tier` hold wherever a reset names none."""
        super().__init__()
        self._defaults, self._tier = defaults, tier
        self._env: ToolSet | None = None
        self._state = State()
        self._held = self._largest = 0

    def reset(self, seed: Any = None, episode_id: Any = None, tier: Any = None, **row: Any) -> Observation:
        """Like a dataset row in process, it may hold options, and its other keys are ignored."""
        self._env = None
        if len(str(episode_id)) > MAX_ID_CHARACTERS:
            raise ValueError(f"episode_id may have {MAX_ID_CHARACTERS} characters")
        if row.get("documents") is not None:
            raise ValueError("a client cannot choose the documents: start the server with --documents")
        options = {name: value for name, value in row.items() if name in _OPTIONS and value is not None}
        definition = row.get("dialect_definition")
        if definition is None and is_path(str(options.get("dialect"))):
            raise ValueError("a client cannot name a dialect's file: send its JSON as dialect_definition")
        if definition is not None:
            options["dialect"] = "client.json"  # only a label, since the definition is given
        if "dialect" in options:
            options["dialect_definition"] = definition and str(definition)
        check_servable(game := replace(self._defaults, **options))
        env = make_env(self._tier if tier is None else tier, **vars(game))
        instruction = env.reset(seed)
        keep_no_exchanges(env)
        check_variations([env.episode.tier], game)
        self._env, self._state = env, State(episode_id=episode_id)
        self._held, self._largest = 0, _footprint(env.episode.document)
        # Neither seed nor tier: with those, a client could work out the rival.
        shown = {"uri": env.episode.uri, "instruction": instruction, "system_prompt": env.system_prompt}
        return Observation(metadata=shown)

    def step(self, action: Any, timeout_s: float | None = None, **_: Any) -> Observation:
        if isinstance(action, ListToolsAction):
            tools = offered(self._env or make_env(self._tier, **vars(self._defaults))).values()
            listed = [
                Tool(name=t.name, description=t.description, input_schema={"required": []} | t.parameters)
                for t in tools
            ]
            return ListToolsObservation(tools=listed)
        env, name = self._env, action.tool_name

        def failed(kind: ToolErrorType, message: str) -> Observation:
            return CallToolObservation(tool_name=name, error=ToolError(error_type=kind, message=message))

        if env is None:
            return failed(ToolErrorType.EXECUTION_ERROR, "call reset() to start an episode first")
        size = _footprint(action.arguments)
        if self._held + size > MAX_SESSION_BYTES:
            self._held = MAX_SESSION_BYTES
            return failed(ToolErrorType.EXECUTION_ERROR, f"an episode may take {MAX_SESSION_BYTES >> 20} MiB of memory")
        before = _commits(env)
        answer = step(env, name, action.arguments)
        result = json.loads(answer.text)
        if answer.malformed:
            kind = ToolErrorType.INVALID_ARGS if name in offered(env) else ToolErrorType.TOOL_NOT_FOUND
            return failed(kind, result["message"])
        # A commit copies the whole document, however small the call that caused it.
        new = _commits(env) - before
        self._largest = max(
            self._largest, _footprint(env.history.commits[-1].document) if new and env.history.commits else 0
        )
        self._held += max(size, new * self._largest)
        self._state.step_count = len(env.history.calls)
        # A reward before the end would tell what the rival has done.
        reward = env.reward if env.over else None
        if "reward" in result:
            result |= {field: getattr(env.grade, field) for field in WIRE_FIELDS}
        return ToolResult(tool_name=name, result=result, data=result, done=env.over, reward=reward)

    async def reset_async(self, seed: Any = None, episode_id: Any = None, **row: Any) -> Observation:
        return self.reset(seed, episode_id, **row)

    async def step_async(self, action: Any, timeout_s: float | None = None, **_: Any) -> Observation:
        if LIGHT_BYTES < self._held + _footprint(getattr(action, "arguments", "")) <= MAX_SESSION_BYTES:
            return await asyncio.to_thread(self.step, action)
        return self.step(action)

    @property
    def state(self) -> State:
        return self._state


def check_servable(options: Options) -> None:
    if options.has_api:
        raise ValueError("a dialect with an `api` cannot be served: OpenEnv has no way to end an episode in words")


def _footprint(value: Any) -> int:
    """More than the bytes that a JSON value takes once it is parsed, and any JSON or lines in its strings too."""
    text = compact(value)
    return 4 * len(text) + 200 * sum(map(text.count, ("{", "[", ",", "\\n")))


def _commits(env: ToolSet) -> int:
    return len(env.history.commits) + len(env.history.other_commits)


def make_app(defaults: Options = Options(), tier: str | None = None) -> FastAPI:
    cap = os.environ.get("MAX_CONCURRENT_ENVS", "256").strip()
    if not cap.isdecimal() or int(cap) < 1:
        raise ValueError(f"MAX_CONCURRENT_ENVS must be a whole number above 0, not {cap!r}")
    check_servable(resolved(defaults))
    make_env(tier, **vars(defaults))  # what cannot be played is refused now, and not at the first reset
    if defaults.documents and read_library(resolved(defaults)).checks:
        raise ValueError("a task with a check cannot be served: its command would run on what any client writes")
    app: FastAPI = create_app(
        partial(LostUpdateEnvironment, defaults, tier),
        CallToolAction,
        CallToolObservation,
        env_name="lost_update",
        concurrency_config=ConcurrencyConfig(max_concurrent_envs=int(cap), session_timeout=IDLE_SECONDS),
        reset_observation_cls=Observation,
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_MESSAGE_BYTES)
    app.add_middleware(SameOrigin, allowed=allowed_hosts(os.environ.get("ALLOWED_HOSTS", "")))
    app.add_exception_handler(ValueError, lambda _, error: JSONResponse({"detail": str(error)}, 422))
    return app


def __getattr__(name: str) -> FastAPI:
    """`lost_update_env.server:app`, for uvicorn and the manifest. It is made only if it is asked for."""
    if name != "app":
        raise AttributeError(name)
    return make_app()
