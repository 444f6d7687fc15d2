"""The choice of a tool set for a task."""

from typing import Any

from ..core.registry import TASKS, parse_tier
from .shared_document import SharedDocument
from .tool_set import ToolSet


def make_env(tier: str | int | None = None, **options: Any) -> ToolSet:
    """The environment that plays `tier`, with the tools that it and the options call for."""
    tools: type[ToolSet] = (tier is not None and TASKS[parse_tier(tier)].tools) or SharedDocument
    return tools(tier=tier, **options)
