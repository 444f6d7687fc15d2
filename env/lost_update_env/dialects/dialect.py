"""A dialect, and the translation of calls and results between it and the engine's own words."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..calls import Call, Result
from ..state.content import Refusal, compact, parse_content
from ..state.store import NUMBERS
from .api import Api

TOKEN_ARGUMENT = "expected_revision"
_TOKENS = ("revision", "current_revision")
_BESIDE_A_CONFLICT = ("current_revision", "changed_fields", "content", "steps_left", "episode_over")


class Wording(NamedTuple):
    """Of a tool or an argument. With no description, the default one stays."""

    name: str
    description: str | None = None
    arguments: Mapping[str, "Wording"] = {}


@dataclass(frozen=True, eq=False)
class Dialect:
    """docs/dialects.md describes the fields. Tools, arguments and results go by their default names."""

    system_prompt: str | None = None
    style: str = "replace"
    tools: Mapping[str, Wording | None] = field(default_factory=dict)
    other_tools: tuple[Wording, ...] = ()
    results: Mapping[str, str] = field(default_factory=dict)
    conflict: Result | None = None
    success: Result = field(default_factory=dict)
    token: str = "short"
    token_in: str | None = None
    uri: str = "doc://{name}"
    api: Api | None = None
    about: str | None = None
    error: Any = "Error: $message"

    @property
    def needs_json(self) -> bool:
        """Whether its tools take the document apart, so that it must be generated JSON."""
        return bool(self.token_in or (self.api and "object" in self.api.roles))

    @property
    def ends_in_words(self) -> bool:
        return self.api is not None and "submit" not in self.api.for_scripts

    def tool_name(self, tool: str) -> str:
        return wording.name if (wording := self.tools.get(tool)) else tool

    def argument_name(self, tool: str, argument: str) -> str:
        wording = self.tools.get(tool)
        return wording.arguments[argument].name if wording and argument in wording.arguments else argument

    def result_key(self, key: str) -> str:
        return self.results.get(key, key)

    def translate(self, tool: str, result: Result) -> Result:
        """A result of the engine, in this dialect."""
        if self.token_in and "content" in result:
            revision = result.get("revision") or result["current_revision"]
            result = _without(result, "revision") | {"content": self._joined(result["content"], revision)}
        if not result["ok"] and "message" in result:
            result = result | {"message": self._in_own_words(tool, result["message"])}
            if result["status"] != 412:
                return result
        own: Result = {}
        if result.get("status") == 412 and self.conflict is not None:
            hidden = () if "current_revision" in self.results else ("current_revision",)
            own, result = {"ok": False} | self.conflict, _without(result, "ok", "status", "error", "message", *hidden)
        elif result["ok"] and tool in ("update", "edit", "delete"):
            own = {"ok": True} | self.success
        return own | {self.result_key(key): self._shown(key, value) for key, value in result.items()}

    def translate_back(self, result: Result) -> Result:
        """A result in this dialect, as a script expects it."""
        conflict = {"ok": False} | (self.conflict or {})
        if self.conflict is not None and _without(result, *map(self.result_key, _BESIDE_A_CONFLICT)) == conflict:
            result = Refusal(412, "precondition_failed").result | _without(result, *conflict)
        defaults = {self.result_key(key): key for key in (*self.results, "revision")}
        result = {defaults.get(key, key): value for key, value in result.items()}
        if self.token_in and "content" in result:
            document, revision = self.split(result["content"])
            result |= {"content": compact(document)} | ({"revision": revision} if result["ok"] else {})
        return result | {key: str(result[key]) for key in _TOKENS if key in result}

    def call(self, call: Call) -> Call | None:
        """A script's call in this dialect, or None if it has no such tool. Without `stat`, it reads."""
        tool, arguments = call
        if self.api:
            return self.api.call(call)
        if tool != "stat" and self.tools.get(tool, True) is None:
            return None
        tool = "read" if tool == "stat" and self.tools.get(tool, True) is None else tool
        if self.token_in and tool == "update":
            content = self._joined(arguments["content"], arguments[TOKEN_ARGUMENT])
            arguments = {"uri": arguments["uri"], "content": content}
        renamed = {self.argument_name(tool, key): self._shown(key, value) for key, value in arguments.items()}
        return Call(self.tool_name(tool), renamed)

    def split(self, content: object) -> tuple[object, object]:
        """Under `token_in`: the content without its token, and the token. The engine refuses what does not parse."""
        with suppress(Refusal):
            document, token = parse_content(content), self.result_key("revision")
            holder = document.get(self.token_in or "")
            if isinstance(holder, dict) and token in holder:
                revision = holder.pop(token)
                return (document if holder else _without(document, self.token_in)), revision
            if holder == {}:  # the agent took the token out, and left what held it
                return _without(document, self.token_in), None
        return content, None

    def _joined(self, content: str, revision: str) -> str:
        document = json.loads(content)
        holder = document.pop(self.token_in, {})
        holder = holder if isinstance(holder, dict) else {}
        return compact({self.token_in: holder | {self.result_key("revision"): revision}} | document)

    def _shown(self, key: str, value: Any) -> Any:
        is_number = self.token in NUMBERS and key in (*_TOKENS, TOKEN_ARGUMENT) and str(value).isdecimal()
        return int(value) if is_number else value

    def _in_own_words(self, tool: str, message: str) -> str:
        """An error about an argument starts with its name."""
        argument, space, rest = message.partition(" ")
        if self.token_in and tool == "update" and argument == TOKEN_ARGUMENT:
            return self.result_key("revision") + space + rest
        return self.argument_name(tool, argument) + space + rest


def _without(result: Result, *keys: str | None) -> Result:
    return {key: value for key, value in result.items() if key not in keys}
