"""The client of the OpenEnv server. It needs the `server` extra."""

from typing import Any

from openenv.core.env_server.mcp_types import CallToolAction
from openenv.core.mcp_client import MCPToolClient

from .core.grading import WIRE_FIELDS


class LostUpdateEnv(MCPToolClient):  # type: ignore[misc]
    """`reset(seed=, tier=, **options)` starts an episode, and `call_tool(name, **arguments)` gives a result as a dict.

    It is asynchronous. `.sync()` gives the same methods as blocking calls.
    """

    def __init__(self, base_url: str = "http://127.0.0.1:8000", **settings: Any) -> None:
        super().__init__(base_url, **settings)
        # Everything then goes over one WebSocket, whose loss frees the session at once.
        self.use_production_mode = False

    async def list_tools(self, use_cache: bool = False) -> Any:
        """Those of the current episode."""
        return await super().list_tools(use_cache)

    async def call_tool(self, name: str, /, **arguments: Any) -> Any:
        """Unlike OpenEnv's own, it allows an argument called `name`, and keeps whole a result with a field `data`."""
        answer = (await self.step(CallToolAction(tool_name=name, arguments=arguments))).observation
        if answer.error is not None:
            raise RuntimeError(f"Tool '{name}' failed: {answer.error.message} (type: {answer.error.error_type.value})")
        return answer.result


def without_wire_fields(result: dict[str, Any]) -> dict[str, Any]:
    """The result as the game gives it in process."""
    return {key: value for key, value in result.items() if key not in WIRE_FIELDS}
