"""How other stores name the token and report a conflict. The store behind them is the same."""

import json
from contextlib import suppress
from dataclasses import dataclass

from .calls import Call, Result
from .state.content import Refusal, compact, parse_content


@dataclass(frozen=True)
class Dialect:
    token: str
    """The revision's name in a result."""
    argument: str
    """Its name in `update` and `delete`."""
    conflict: Result
    """What stands in place of the 412."""
    current: str | None = None
    """The key under which a conflict gives the current revision, if it does."""
    succeeded: bool = False
    """Whether a conditional write that went through says so."""
    argument_help: str = "Revision."
    """What the tools' schemas say of `argument`."""

    def translate(self, tool: str, result: Result) -> Result:
        """A result of the engine, in this dialect."""
        if result.get("status") == 412:
            details = _without(result, "ok", "status", "error", *([] if self.current else ["current_revision"]))
            return self.conflict | _renamed(details, "current_revision", self.current or "")
        if "message" in result:
            return result | {"message": result["message"].replace("expected_revision", self.argument)}
        if self.succeeded and result["ok"] and tool in ("update", "delete"):
            result = {"ok": True, "succeeded": True} | result
        return _renamed(result, "revision", self.token)

    def translate_back(self, result: Result) -> Result:
        """A result in this dialect, as a script expects it."""
        if self.conflict.items() <= result.items():
            details = _renamed(_without(result, *self.conflict), self.current or "", "current_revision")
            return Refusal(412, "precondition_failed", **details).result
        return _renamed(result, self.token, "revision")

    def call(self, call: Call) -> Call:
        """A script's call, in this dialect."""
        return Call(call.name, _renamed(call.arguments, "expected_revision", self.argument))


class InBody(Dialect):
    """The token travels in the document, under `metadata`."""

    def translate(self, tool: str, result: Result) -> Result:
        if "content" in result:
            revision = result.get("revision") or result["current_revision"]
            result = _without(result, "revision") | {"content": self._joined(result["content"], revision)}
        return super().translate(tool, result)

    def translate_back(self, result: Result) -> Result:
        if "content" in result:
            document, revision = self.split(result["content"])
            result = result | {"content": compact(document), self.token: revision}
        return super().translate_back(result)

    def call(self, call: Call) -> Call:
        if call.name != "update":
            return super().call(call)
        content = self._joined(call.arguments["content"], call.arguments["expected_revision"])
        return Call("update", {"uri": call.arguments["uri"], "content": content})

    def split(self, content: object, corrected: bool = True) -> tuple[object, object]:
        """The content without its token, and the token. What does not parse is left for the engine to refuse."""
        with suppress(Refusal):
            document = parse_content(content)
            metadata = document.get("metadata")
            if isinstance(metadata, dict) and self.token in metadata:
                revision = metadata.pop(self.token)
                return (document if metadata else _without(document, "metadata")), revision
            if metadata == {} and corrected:  # the agent took the token out, and left what held it
                return _without(document, "metadata"), None
        return content, None

    def _joined(self, content: str, revision: str) -> str:
        document = json.loads(content)
        metadata = document.pop("metadata", {})
        metadata = metadata if isinstance(metadata, dict) else {}
        return compact({"metadata": metadata | {self.token: revision}} | document)


def _renamed(result: Result, old: str, new: str) -> Result:
    return {new if key == old else key: value for key, value in result.items()}


def _without(result: Result, *keys: str) -> Result:
    return {key: value for key, value in result.items() if key not in keys}


DIALECTS: dict[str, Dialect | None] = {
    "default": None,  # the engine's own words
    "http": Dialect(
        "etag", "if_match", {"ok": False, "status": 412, "error": "precondition_failed"}, argument_help="Etag."
    ),
    "kubernetes": InBody("resourceVersion", "resourceVersion", {"ok": False, "status": 409, "error": "Conflict"}),
    "etcd": Dialect("mod_revision", "mod_revision", {"ok": True, "succeeded": False}, succeeded=True),
    "mcp": Dialect(
        "revision", "ifMatch", {"ok": False, "code": -32010, "reason": "revisionMismatch"}, "currentRevision"
    ),
}
"""A row is all that a dialect needs: the option's values and the tools are made from it."""
