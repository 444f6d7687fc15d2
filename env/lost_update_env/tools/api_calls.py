"""A call to a tool of a dialect's `api`: its operation, what that does in the game, and the words of its result."""

import difflib
import json
import posixpath
from base64 import b64decode
from collections.abc import Callable
from functools import partial, reduce
from hashlib import blake2s
from typing import Any

from ..calls import Exchange, Result
from ..core.editing import EditEngine
from ..core.engine import UNUSED, Engine, text_argument
from ..dialects.api import CONTENTS, TOKENS, ApiTool, Operation, content_values, roles_of, token_values
from ..dialects.dialect import Dialect
from ..dialects.patches import added_text, hunks_of, parse_patch, patched
from ..dialects.replacing import replaced
from ..dialects.templates import Match, filled
from ..schemas import SchemaCheck
from ..state.content import Refusal
from .tool import Tool

_CAUSES = {
    "not_found": "It does not exist.",
    "already_exists": "It exists already.",
    "precondition_failed": "It has changed since that version.",
    "no_match": "The text to replace was not found.",
    "several_matches": "The text to replace occurs more than once. Give more of it.",
    "unread": "It has not been read. Read it first.",
    "unavailable": "This tool is not available.",
    "episode_done": "No more calls are allowed.",
}


def api_tool(dialect: Dialect, tool: ApiTool) -> Tool:
    def run(env: Any, arguments: dict[str, Any]) -> str:
        return _Call(env._engine, dialect, tool, arguments).answer()

    return Tool(tool.name, tool.description, tool.schema, run, checked=False, check=SchemaCheck(tool.schema).misfit)


class _Call:
    _operation: Operation
    _match: Match

    def __init__(self, engine: Engine, dialect: Dialect, tool: ApiTool, arguments: dict[str, Any]) -> None:
        self._engine, self._dialect, self._tool, self._arguments = engine, dialect, tool, arguments
        self._uri, self._was_stale = "", False
        self._values: dict[str, Any] = {}
        """For the result's template."""
        self._as_default: list[tuple[str, tuple[Any, ...]]] = []
        """The calls of the default tools that it amounts to, which is what scripts and the expert go by."""

    def answer(self) -> str:
        try:
            self._operation, self._match = self._chosen()
            name, action = self._operation.action, self._act
        except Refusal as refusal:
            name, action = "other", partial(_raise, refusal)
        result = self._engine.spend("update" if name == "write" and self._operation.is_conditional else name, action)
        template, status = self._template(result), result.get("status")
        roles = roles_of(template)
        known: Result = {"ok": True} if result["ok"] else {"ok": False, "status": status}
        self._values |= {"address": self._uri, "status": status, "message": _cause(result)}
        self._values |= {"old": result["old"]} if "old" in result else {}
        if revision := self._engine.revision_of(self._uri):
            self._values |= token_values(revision) | {"decoy": blake2s(revision.encode(), digest_size=5).hexdigest()}
            self._values["size"] = len(self._engine.text_of(self._uri))
            if status == 412 and roles & CONTENTS:
                result["content"] = self._engine.show(self._uri)["content"]
                self._values |= content_values(result["content"], roles)
            if roles & TOKENS or result["ok"]:
                known["revision" if result["ok"] else "current_revision"] = revision if roles & TOKENS else ""
        known |= {"content": result["content"]} if "content" in result and roles & CONTENTS else {}
        self._engine.exchanges.extend(Exchange(*each, known) for each in self._as_default or [(name, ())])
        shown = filled(template, self._values)
        text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace").decode()

    def _chosen(self) -> tuple[Operation, Match]:
        if not self._tool.operations:
            raise Refusal(503, "unavailable")
        tried = []
        for operation in self._tool.operations:
            match = Match(operation.call, self._arguments)
            has_token = any(match.first(role) not in (None, "") for role in TOKENS)
            if match and (has_token or not operation.takes & TOKENS):
                return operation, match
            tried.append(match)
            if has_token:  # a later one would drop the precondition
                tried = [match]
                break
        nearest = min(tried, key=lambda each: (len(each.differing), len(each.missing)))
        if nearest.differing:
            wrong = ".".join(map(str, nearest.differing[0]))
            raise Refusal(404, "not_found", message=f"The value of {wrong} is not one that works here.")
        missing = ".".join(map(str, nearest.missing[0])) if nearest.missing else "The precondition"
        raise Refusal(400, "invalid_argument", message=f"{missing} is missing.")

    def _template(self, result: Result) -> Any:
        operation = getattr(self, "_operation", None)
        if operation and result["ok"]:
            return operation.stale if self._was_stale and operation.stale is not None else operation.result
        is_conflict = result["status"] == 412 or result["error"] == "already_exists"
        return (
            operation.conflict if operation and is_conflict and operation.conflict is not None else self._dialect.error
        )

    def _act(self) -> Result:
        action, match = self._operation.action, self._match
        if action == "submit":
            return self._engine.submit()
        if action == "patch":
            return self._patch()
        if len(addresses := {self._address(each) for each in match.values["address"]}) > 1:
            raise Refusal(404, "not_found")
        self._uri = addresses.pop()
        if action == "read":
            return self._read()
        revision, last_read = self._engine.revision_of(self._uri), self._engine.last_reads.get(self._uri)
        if self._operation.needs and revision and last_read is None:
            raise Refusal(428, "unread")
        return self._edit() if action in ("edit", "insert") else self._write()

    def _address(self, given: object) -> str:
        """Where documents have absolute paths, one may be spelt in any way, and there are no other folders."""
        address = text_argument("The address", str(given) if type(given) is int else given)
        if not self._dialect.uri.startswith("/"):
            return address
        folder = posixpath.dirname(self._dialect.uri.partition("{name}")[0])
        path = posixpath.normpath(posixpath.join(folder, address))
        if posixpath.dirname(path) not in (folder, posixpath.dirname(self._engine.episode.uri)):
            raise Refusal(404, "not_found")
        return path

    def _number(self, role: str) -> int:
        value = self._match.first(role) or 0
        if type(value) not in (int, float) or not abs(value) < 1e15:
            raise Refusal(400, "invalid_argument", message="A line must be given as a number.")
        return int(value)

    def _read(self) -> Result:
        self._as_default, engine = [("read", (self._uri,))], self._engine
        if not self._operation.shows & CONTENTS:
            engine.stat(self._uri)
            return {}
        head, tail, first, last = map(self._number, ("head", "tail", "from", "to"))
        if head and tail:
            raise Refusal(400, "invalid_argument", message="Ask for the first lines or the last, and not both.")
        text = whole = engine.read(self._uri)["content"]
        engine.last_reads[self._uri] = engine.revision_of(self._uri)
        lines, start = whole.split("\n"), max(first - 1, 0)
        if start >= len(lines):
            raise Refusal(400, "invalid_argument", message="It does not have that many lines.")
        if head or tail or first or last:
            start = max(len(lines) - tail, 0) if tail else start
            text = "\n".join(lines[start : start + head if head else last if last > 0 else None])
        self._values |= content_values(text, self._operation.shows, start + 1)
        return {"content": whole} if text == whole else {}

    def _write(self) -> Result:
        operation, match, engine = self._operation, self._match, self._engine
        content, revision = self._content(), UNUSED
        if role := next(iter(operation.takes & TOKENS), None):
            sent = match.first(role)
            self._values["sent"] = sent = int(sent) if isinstance(sent, float) and sent.is_integer() else sent
            is_number = role == "number+1" and str(sent).isdecimal() and len(str(sent)) < 20
            revision = str(int(sent) - 1) if is_number else str(sent)
        elif operation.needs == "fresh_read" and engine.revision_of(self._uri):
            revision = engine.last_reads[self._uri]
        if match.first("dry_run"):
            return {}
        name = "update" if operation.action == "write" and revision is not UNUSED else operation.action
        self._as_default = [(name, (self._uri, content, revision))]
        engine.change(self._uri, content, revision, operation.action == "create")
        engine.last_reads[self._uri] = engine.revision_of(self._uri)
        return {}

    def _content(self) -> Any:
        role = next(iter(self._operation.takes & CONTENTS), None)
        if role != "base64":
            return self._match.first(role) if role else UNUSED
        try:
            return b64decode(self._match.first(role), validate=True).decode()
        except (ValueError, TypeError):
            raise Refusal(400, "invalid_argument", message="The content is not base64 of a text.") from None

    def _edit(self) -> Result:
        operation, values = self._operation, self._match.values
        olds, news = (
            [text_argument("The text", each).replace("\r\n", "\n") for each in values[role]] for role in ("old", "new")
        )
        if operation.action == "insert":
            after = None if self._match.first("line") is None else self._number("line")
            return self._rewrite(partial(_inserted, after, news[0]))
        everywhere = values["all"] if len(values["all"]) == len(olds) else [self._match.first("all")] * len(olds)
        edits = list(zip(olds, news, ("all" if each else operation.match for each in everywhere), strict=True))
        if any(not old and match in ("unique", "all") for old, _, match in edits):
            raise Refusal(400, "invalid_argument", message="The text to replace must not be empty.")

        def replace_one(text: str, edit: tuple[str, str, str]) -> str:
            self._values["old"] = edit[0]
            return replaced(text, *edit)

        return self._rewrite(
            lambda text: reduce(replace_one, edits, text.replace("\r\n", "\n")), list(zip(olds, news, strict=True))
        )

    def _rewrite(self, change: Callable[[str], str], pairs: list[tuple[str, str]] | None = None) -> Result:
        """All of a call's edits land, or none."""
        engine, uri = self._engine, self._uri
        assert isinstance(engine, EditEngine)
        texts = ["", ""]

        def checked(text: str) -> str:
            self._was_stale = engine.last_reads.get(uri) != engine.revision_of(uri)
            if self._was_stale and self._operation.needs == "fresh_read":
                raise Refusal(412, "precondition_failed")
            texts[:] = text, change(text)
            return texts[1]

        if self._match.first("dry_run"):
            checked(engine.text_of(uri))
        else:
            self._as_default += [("edit", (uri, *pair)) for pair in pairs or ()]
            engine.rewrite(uri, checked)
            self._as_default += [("edit", (uri, *texts))] if pairs is None else []
            if not self._was_stale:
                engine.last_reads[uri] = engine.revision_of(uri)
        if "diff" in roles_of([self._operation.result, self._operation.stale]):
            before, after = (text.splitlines(keepends=True) for text in texts)
            self._values["diff"] = "".join(difflib.unified_diff(before, after, uri, uri))
        return {}

    def _patch(self) -> Result:
        files = parse_patch(text_argument("The patch", self._match.first("patch")))
        for file, hunks in [(each, hunks_of(each) if each.verb == "Update" else []) for each in files]:
            self._uri = uri = self._address(file.path)
            if hunks:
                pairs = [("".join(f"{x}\n" for x in each.old), "".join(f"{x}\n" for x in each.new)) for each in hunks]
                self._rewrite(partial(patched, hunks=hunks), pairs)
            elif file.verb == "Add":
                self._as_default.append(("write", (uri, added_text(file))))
                self._engine.change(uri, added_text(file))
            else:
                self._engine.text_of(uri)
                self._engine.change(uri)
        return {}


def _inserted(after: int | None, new: str, text: str) -> str:
    """With no line, at the end."""
    lines = text.removesuffix("\n").split("\n")
    if not 0 <= (after := len(lines) if after is None else after) <= len(lines):
        raise Refusal(400, "invalid_argument", message=f"The line must be from 0 to {len(lines)}.")
    return "\n".join([*lines[:after], new.removesuffix("\n"), *lines[after:], ""])


def _cause(result: Result) -> str:
    is_own = "message" in result and result["status"] != 412
    return str(result["message"] if is_own else _CAUSES.get(result.get("error", ""), ""))


def _raise(refusal: Refusal) -> Result:
    raise refusal
