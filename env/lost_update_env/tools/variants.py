"""The default tools in each dialect and without hints, and the choice of a tool set for a task."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from ..core.engine import UNUSED
from ..core.registry import TASKS, parse_tier
from ..dialects import DIALECTS, Dialect, InBody
from ..options import Options
from .shared_document import SharedDocument
from .tool_set import ToolSet


def make_env(tier: str | int | None = None, **options: Any) -> ToolSet:
    """The environment that plays `tier`, with the tools that it and the options call for."""
    task = None if tier is None else TASKS[parse_tier(tier)]
    played = task.applicable(Options(**options)) if task else Options(**options)
    tools: type[ToolSet] = task.tools if task and task.tools else _variant(played.dialect, played.hints)
    return tools(tier=tier, **options)


class Unhinted(SharedDocument):
    system_prompt = "You edit JSON documents with tools."

    def write(self, uri: str, content: str) -> str:
        """Replace a document.

        Args:
            uri: Address.
            content: Whole JSON text.
        """
        return super().write(uri, content)


@cache
def _variant(name: str, hints: str) -> type[SharedDocument]:
    if hints == "none":
        hinted = _variant(name, "full")
        return type(f"Unhinted{hinted.__name__}", (Unhinted, hinted), {"variant": (name, hints)})
    if (dialect := DIALECTS[name]) is None:
        return SharedDocument
    members: dict[str, Any] = {"dialect": dialect, "variant": (name, hints)}
    members |= {tool.__name__: _in_dialect(tool, dialect) for tool in (SharedDocument.update, SharedDocument.delete)}
    if isinstance(dialect, InBody):
        members |= _token_in_body(dialect)
    return type(name.title(), (SharedDocument,), members)


def _in_dialect(tool: Callable[..., str], dialect: Dialect) -> Callable[..., str]:
    """A copy of a conditional tool, in which `expected_revision` has the dialect's name.

    TRL reads the schema from a method and calls it by keyword, so the parameter itself must be renamed.
    """
    names = tuple(dialect.argument if name == "expected_revision" else name for name in tool.__code__.co_varnames)
    copy = FunctionType(tool.__code__.replace(co_varnames=names), tool.__globals__)
    copy.__annotations__ = dict.fromkeys([*names[1:], "return"], str)
    text = str(tool.__doc__).replace("its revision", f"its {dialect.token}")
    copy.__doc__ = text.replace("expected_revision: Revision.", f"{dialect.argument}: {dialect.argument_help}")
    return copy


def _token_in_body(dialect: InBody) -> dict[str, Any]:
    """The methods that take the token out of the content."""

    def update(self: SharedDocument, uri: str, content: str) -> str:
        body, revision = dialect.split(content, self._engine.corrected)
        if revision in (None, "") and self._engine.corrected:
            revision = UNUSED  # unconditional, as on a real API server
        return self._engine.call("update", self._engine.change, uri, body, revision)

    del update.__annotations__["self"]  # transformers would take it for an argument
    update.__doc__ = f"""Replace a document if its metadata.{dialect.token} matches.

    Args:
        uri: Address.
        content: Whole JSON text, with metadata.{dialect.token}.
    """
    return {"update": update, "_body": lambda self, content: dialect.split(content, self._engine.corrected)[0]}
