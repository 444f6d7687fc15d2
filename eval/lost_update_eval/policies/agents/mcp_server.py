"""An MCP server on 127.0.0.1 with one secret address for each live episode. It works with `mcp` 1 and 2."""

import asyncio
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from threading import Thread
from typing import Any

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lost_update_env.origins import SameOrigin
from lost_update_env.tools.tool_set import offered
from lost_update_runtime.messages import reached_game

from .episode import AgentEpisode

MCP_1 = version("mcp").startswith("1.")


class EpisodeServer:
    def __init__(self) -> None:
        self._episodes: dict[str, AgentEpisode] = {}
        self._socket = socket.create_server(("127.0.0.1", 0))
        config = uvicorn.Config(
            SameOrigin(self, ()),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._server.run, args=([self._socket],), daemon=True)
        self._thread.start()

    @contextmanager
    def offering(self, episode: AgentEpisode) -> Iterator[str]:
        """The URL of the episode's tools."""
        path = f"/{secrets.token_urlsafe()}/mcp"
        self._episodes[path] = episode
        try:
            yield f"http://127.0.0.1:{self._socket.getsockname()[1]}{path}"
        finally:
            del self._episodes[path]

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The episode holds all the state, so each request gets a stateless server of its own."""
        episode = self._episodes.get(scope["path"].rstrip("/"))
        if episode is None or scope["method"] != "POST":  # 405 tells a client that there is no stream to listen to
            return await Response(status_code=405 if episode else 404)(scope, receive, send)
        episode.connected = True
        manager = StreamableHTTPSessionManager(_server_for(episode), json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(scope, receive, send)


def _server_for(episode: AgentEpisode) -> Any:
    async def list_tools(*_: Any) -> types.ListToolsResult:
        own = offered(episode.rollout.env).values()
        tools = [{"name": each.name, "description": each.description, "inputSchema": each.parameters} for each in own]
        return types.ListToolsResult.model_validate({"tools": tools})

    async def call_tool(name: str, arguments: dict[str, Any] | None) -> types.CallToolResult:
        result = await asyncio.to_thread(episode.call, name, arguments or {})
        # A conflict is an answer of the game, as it is for every other policy, and no error of the tool.
        text, unusable = result["content"], not reached_game(result)
        return types.CallToolResult.model_validate({"content": [{"type": "text", "text": text}], "isError": unusable})

    kind: Any = Server
    if not MCP_1:
        return kind(
            "lost-update", on_list_tools=list_tools, on_call_tool=lambda _, call: call_tool(call.name, call.arguments)
        )
    server = kind("lost-update")
    server.list_tools()(list_tools)
    server.call_tool(validate_input=False)(call_tool)  # a malformed call is the game's to count
    return server
