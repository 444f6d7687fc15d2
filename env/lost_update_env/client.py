"""The client of the OpenEnv server. It needs the `server` extra."""

from typing import Any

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


def without_wire_fields(result: dict[str, Any]) -> dict[str, Any]:
    """The result as the game gives it in process."""
    return {key: value for key, value in result.items() if key not in WIRE_FIELDS}
