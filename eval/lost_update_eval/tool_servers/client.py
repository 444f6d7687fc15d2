"""A blocking client of an MCP server over stdio.

The `mcp` package's own starts the process itself, so nothing could end that after `kill -9`. Its version 1, which
OpenEnv needs, also cannot speak the protocol of 2026-07-28.
"""

import json
import os
import selectors
import time
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

from ..workspace.process import Process

WITH_HANDSHAKE, WITHOUT_HANDSHAKE = "2025-11-25", "2026-07-28"
INVALID_PARAMS, NO_SUCH_METHOD = -32602, -32601
MOST_MESSAGE_BYTES = 16 << 20
_US = {"name": "lost-update", "version": "1"}
_META = "io.modelcontextprotocol/"


class Answer(NamedTuple):
    text: str
    failed: bool = False
    malformed: bool = False


class ServerFailed(Exception):
    """The server did not start, did not answer in time, or went away."""


class _Refused(ServerFailed):
    """A JSON-RPC error."""

    def __init__(self, error: Any) -> None:
        self.code, self.message = error.get("code"), str(error.get("message"))
        super().__init__(f"the tool server refused a request, with error {self.code}")


class Client:
    def __init__(self, process: Process, timeout: float, on_noise: Callable[[], None]) -> None:
        assert process.child.stdin and process.child.stdout
        self._input, self._output = process.child.stdin.fileno(), process.child.stdout.fileno()
        os.set_blocking(self._input, False)
        self._timeout, self._on_noise = timeout, on_noise
        self._numbers, self._unsent, self._unread = count(1), bytearray(), bytearray()
        self._meta: dict[str, Any] = {}
        try:
            hello = {"protocolVersion": WITH_HANDSHAKE, "capabilities": {}, "clientInfo": _US}
            info = self._ask("initialize", hello).get("serverInfo")
            self._send(method="notifications/initialized")
        except _Refused:
            own = {"protocolVersion": WITHOUT_HANDSHAKE, "clientCapabilities": {}, "clientInfo": _US}
            self._meta = {"_meta": {_META + name: value for name, value in own.items()}}
            info = self._ask("server/discover", {}).get("_meta", {}).get(f"{_META}serverInfo")
        self.name = f"{info.get('name')} {info.get('version', '')}" if isinstance(info, dict) else "a server"

    def tools(self) -> dict[str, dict[str, Any]]:
        pages = [self._ask("tools/list", {})]
        while (cursor := pages[-1].get("nextCursor")) and all(each.get("nextCursor") != cursor for each in pages[:-1]):
            pages.append(self._ask("tools/list", {"cursor": cursor}))
        try:
            return {
                tool["name"]: tool | {"inputSchema": dict(tool["inputSchema"])}
                for page in pages
                for tool in page["tools"]
            }
        except (KeyError, TypeError, ValueError):
            raise ServerFailed("the tool server lists a tool with no name or no inputSchema") from None

    def call(self, name: str, arguments: dict[str, Any]) -> Answer:
        try:
            result = self._ask("tools/call", {"name": name, "arguments": arguments})
            parts = [_text(part) for part in result.get("content") or ()]
        except _Refused as error:
            return Answer(f"MCP error {error.code}: {error.message}", True, error.code == INVALID_PARAMS)
        except (KeyError, TypeError, AttributeError):
            raise ServerFailed("the tool server answered a call with something that is no result") from None
        if not parts and result.get("structuredContent") is not None:
            parts = [json.dumps(result["structuredContent"], ensure_ascii=False)]
        return Answer("\n".join(parts).encode(errors="replace").decode(), bool(result.get("isError")))

    def _send(self, **message: Any) -> None:
        self._unsent += json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"

    def _ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        self._send(id=(number := next(self._numbers)), method=method, params=params | self._meta)
        deadline = time.monotonic() + self._timeout
        while True:
            match self._message(deadline):
                case {"method": "ping", "id": theirs}:
                    self._send(id=theirs, result={})
                case {"method": _, "id": theirs}:
                    self._send(id=theirs, error={"code": NO_SUCH_METHOD, "message": "Method not found"})
                case {"id": answered, "error": dict(error)} if answered in (number, None):
                    raise _Refused(error)
                case {"id": answered, "result": dict(result)} if answered == number:
                    return result
                case {"jsonrpc": _}:
                    pass
                case _:
                    self._on_noise()

    def _message(self, deadline: float) -> Any:
        """The next line, or None if it is no JSON. What is unsent goes out meanwhile, so a full pipe blocks nobody."""
        while (end := self._unread.find(b"\n")) < 0:
            if len(self._unread) > MOST_MESSAGE_BYTES:
                raise ServerFailed(f"the tool server sent a message of more than {MOST_MESSAGE_BYTES >> 20} MB")
            self._exchange(deadline)
        line = self._unread[:end].decode(errors="replace")
        del self._unread[: end + 1]
        try:
            return json.loads(line)
        except (ValueError, RecursionError):
            return None

    def _exchange(self, deadline: float) -> None:
        with selectors.PollSelector() as selector:
            selector.register(self._output, selectors.EVENT_READ)
            if self._unsent:
                selector.register(self._input, selectors.EVENT_WRITE)
            left = deadline - time.monotonic()
            ready = [key.fd for key, _ in selector.select(min(left, 60))]
        if left <= 0:
            raise ServerFailed(f"the tool server failed to answer within {self._timeout:g} s")
        try:
            if self._input in ready:
                del self._unsent[: os.write(self._input, self._unsent)]
            if self._output in ready:
                if not (data := os.read(self._output, 1 << 16)):
                    raise BrokenPipeError
                self._unread += data
        except BrokenPipeError:
            raise ServerFailed("the tool server failed: it has exited") from None


def _text(part: dict[str, Any]) -> str:
    text = part.get("resource", part).get("text")
    return f"[{part['type']}]" if text is None else str(text)
