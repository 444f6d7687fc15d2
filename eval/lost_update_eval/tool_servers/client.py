"""A blocking client of an MCP server that runs as a child process. It works with `mcp` 1 and 2."""

import os
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client

from .file_game import INVALID_PARAMS

SHOWN_CHARACTERS = 500


class ServerFailed(Exception):
    """The server did not start, did not answer in time, or went away."""


class Client:
    def __init__(self, words: list[str], timeout: float) -> None:
        self._timeout, self._stack = timeout, ExitStack()
        self._errors = self._stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        self._portal = self._stack.enter_context(start_blocking_portal())
        process = StdioServerParameters(command=words[0], args=words[1:], env=dict(os.environ))
        try:
            read, write = self._enter(stdio_client(process, self._errors))
            self._session = self._enter(ClientSession(read, write))
            self.info: dict[str, Any] = self._ask(self._session.initialize)["serverInfo"]
        except Exception as error:
            self._errors.seek(0)
            output = self._errors.read()[-SHOWN_CHARACTERS:].strip()
            self.close()
            raise ServerFailed("the tool server did not start", output) from error

    def tools(self) -> list[dict[str, Any]]:
        pages = [self._ask(self._session.list_tools)]
        while cursor := pages[-1].get("nextCursor"):
            pages.append(
                self._ask(partial(self._session.list_tools, params=types.PaginatedRequestParams(cursor=cursor)))
            )
        return [tool for page in pages for tool in page["tools"]]

    def call(self, name: str, arguments: dict[str, Any]) -> tuple[bool, str]:
        """Whether it worked, and its text."""
        result = self._ask(partial(self._session.call_tool, name, arguments))
        parts = (part.get("resource", part).get("text") or f"[{part['type']}]" for part in result["content"])
        return not result.get("isError"), "\n".join(parts)

    def close(self) -> None:
        with suppress(Exception):  # one that has died cannot say goodbye
            self._stack.close()

    def _enter(self, context: Any) -> Any:
        return self._stack.enter_context(self._portal.wrap_async_context_manager(context))

    def _ask(self, request: Callable[[], Awaitable[Any]]) -> dict[str, Any]:
        async def in_time() -> Any:
            with anyio.fail_after(self._timeout):
                return await request()

        try:
            return dict(self._portal.call(in_time).model_dump(by_alias=True, exclude_none=True, mode="json"))
        except Exception as error:
            refusal = getattr(error, "error", None)
            if isinstance(refusal, types.ErrorData) and refusal.code == types.INVALID_PARAMS:  # the model's doing
                return {"isError": True, "content": [{"type": "text", "text": f"{INVALID_PARAMS}: {refusal.message}"}]}
            raise ServerFailed(f"the tool server failed with {type(error).__name__}") from error
