"""The choice of a tool set for a task."""

from collections.abc import Callable
from typing import Any

from ..core.registry import TASKS, parse_tier
from .shared_document import SharedDocument
from .tool_set import ToolSet


def make_env(tier: str | int | None = None, **options: Any) -> ToolSet:
    """The environment that plays `tier`, with the tools that it and the options call for."""
    return tool_class(tier)(tier=tier, **options)


def tool_class(tier: str | int | None, usual: Callable[..., ToolSet] = SharedDocument) -> Callable[..., ToolSet]:
    """A scenario may bring its own."""
    return (tier is not None and TASKS[parse_tier(tier)].tools) or usual
