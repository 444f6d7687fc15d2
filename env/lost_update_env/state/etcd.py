"""A store on a real etcd, through the JSON gateway of its v3 API."""

import json
import re
import threading
from base64 import b64decode, b64encode
from http.client import HTTPConnection, HTTPException
from typing import Any
from uuid import uuid4

from .content import Refusal, compact
from .leaves import Document
from .store import Condition, Version

MAX_REQUEST_BYTES = 1_400_000
"""Just under etcd's default limit."""
TIMEOUT_SECONDS = 10


class StoreLost(Exception):
    """etcd gave no usable answer. A write may or may not have committed, so the round has no score."""


class EtcdStore:
    """It keeps to a key prefix of its own, and `clear` removes that. A revision is the key's `mod_revision`."""

    def __init__(self, url: str) -> None:
        address = re.fullmatch(r"etcd://([\w.-]+|\[[0-9a-f:]+\]):([0-9]{1,5})/?", url.strip(), re.IGNORECASE)
        if not address or int(address[2]) > 65535:
            raise ValueError("a store is memory or etcd://HOST:PORT, with no user or path")
        self.address = f"{address[1]}:{address[2]}"
        self.prefix = f"lost-update-arena/{uuid4().hex}/"
        self._connections: dict[int, HTTPConnection] = {}

    def get(self, uri: str) -> Version | None:
        return _version(self._post("range", {"key": self._key(uri)}))

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        key = self._key(uri)
        compare = []
        if condition.absent or condition.revision is not None:
            # An absent key has mod_revision 0, and no key has -1.
            valid = re.fullmatch(r"[1-9][0-9]{0,17}", condition.revision or "")
            expected = "0" if condition.absent else condition.revision if valid else "-1"
            compare = [{"key": key, "target": "MOD", "result": "EQUAL", "mod_revision": expected}]
        if document is None:
            change = {"request_delete_range": {"key": key}}
        else:
            change = {"request_put": {"key": key, "value": _encoded(compact(document))}}
        answer = self._post(
            "txn", {"compare": compare, "success": [change], "failure": [{"request_range": {"key": key}}]}
        )
        if answer.get("succeeded"):
            return str(answer["header"]["revision"])
        raise condition.refusal(_version(answer["responses"][0]["response_range"])) or StoreLost(f"etcd said {answer}")

    def clear(self) -> None:
        try:
            self._post("deleterange", {"key": _encoded(self.prefix), "range_end": _encoded(f"{self.prefix[:-1]}0")})
        finally:
            while self._connections:
                self._connections.popitem()[1].close()

    def _key(self, uri: str) -> str:
        return _encoded(self.prefix + compact(uri)[1:-1])

    def _post(self, method: str, request: dict[str, Any]) -> dict[str, Any]:
        body = compact(request).encode()
        if len(body) > MAX_REQUEST_BYTES:
            raise Refusal(413, "too_large", message="the request is larger than etcd takes")
        connection = self._connections.setdefault(
            threading.get_ident(), HTTPConnection(self.address, timeout=TIMEOUT_SECONDS)
        )
        try:
            connection.request("POST", f"/v3/kv/{method}", body)
            response = connection.getresponse()
            text = response.read()
            if response.status != 200 or "header" not in (answer := dict(json.loads(text))):
                raise ValueError(f"status {response.status}, {text[:200]!r}")
        except (OSError, HTTPException, ValueError, TypeError) as error:
            connection.close()
            raise StoreLost(f"etcd at {self.address} gave no usable answer: {error}") from error
        return answer


def _encoded(text: str) -> str:
    return b64encode(text.encode()).decode()


def _version(found: dict[str, Any]) -> Version | None:
    return next((Version(json.loads(b64decode(kv["value"])), kv["mod_revision"]) for kv in found.get("kvs", ())), None)
