"""Letting a task's expert finish an episode that someone else began."""

from functools import partial

from ..core.registry import TASKS
from ..tools.tool_set import ToolSet, exchanges
from . import Turn, script_turns
from .expert import Expert


def has_expert(tier: str) -> bool:
    return isinstance(TASKS[tier].oracle, Expert)


def take_over(env: ToolSet) -> list[Turn] | None:
    """The expert plays the rest of the episode in `env`, and wins. None says that it can no longer be won.

    Its moves use only the task, and the calls and results so far. The verdict is the game's, since an agent cannot
    see whether its unconditional write erased anything.
    """
    task = TASKS[env.episode.tier]
    if not isinstance(task.oracle, Expert):
        raise ValueError(f"the oracle of {task.name} can only play from the start")
    options = env.episode.options
    if env.grade.clobbers and not (task.takes_rules and options.rules == "classic" and not options.has_api):
        return None
    turns = [] if env.over else list(script_turns(partial(task.oracle, past=exchanges(env)), env))
    return turns if env.reward == 1 else None
