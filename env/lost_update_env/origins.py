"""Keeping web pages out of the server. A browser lets any page open a WebSocket to any address, loopback too."""

import socket
from collections.abc import Collection
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


def allowed_hosts(text: str) -> frozenset[str]:
    names = [name.strip().lower() for name in text.split(",") if name.strip()]
    for name in names:
        if "*" in name or _host_name(f"//{name}") != name.strip("[]"):
            raise ValueError(f"ALLOWED_HOSTS takes host names, with no scheme, port or wildcard, and not {name!r}")
    return frozenset(name.strip("[]") for name in names)


class SameOrigin:
    """Refuses a request that a foreign page made.

    A page whose own name was made to resolve to this machine (DNS rebinding) sends an `Origin` that matches its `Host`,
    so `Host` is checked too wherever the server's names are known: on loopback, and where `allowed` lists them.
    """

    def __init__(self, app: ASGIApp, allowed: Collection[str]) -> None:
        self._app = app
        self._allowed = allowed
        self._names = {"localhost", socket.gethostname().lower(), *allowed}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (header := self._foreign(scope)):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)  # ahead of the handshake, this is a 403
        else:
            refusal = f"This {header} is foreign. To allow it, list its name in the server's ALLOWED_HOSTS."
            await PlainTextResponse(refusal, 403)(scope, receive, send)

    def _foreign(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name, (address, _) = _host_name(f"//{host}"), scope.get("server") or ("", None)
        if (self._allowed or _is_local(address)) and name not in self._names and not _is_local(name):
            return "Host"
        if origin is None or origin.lower() in (f"http://{host}", f"https://{host}"):
            return None
        return None if _host_name(origin) in self._allowed else "Origin"


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_local(name: str) -> bool:
    """0.0.0.0 counts, since uvicorn prints it as the address to connect to."""
    try:
        address = ip_address(name)
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return address.is_loopback or address.is_unspecified
