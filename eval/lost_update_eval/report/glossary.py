"""What the report's terms mean."""

from collections.abc import Iterable
from typing import NamedTuple

from lost_update_env import TASKS, scripts_for

from ..results.records import ERROR

GAME = (
    "In each episode an agent must make one change to a shared document, while another writer, the rival, changes it "
    "too. If the agent saves a copy that lacks the rival's change, that update is lost. The reward is 1 when the task "
    "is done and nothing else is harmed."
)
SETTINGS = (
    "A seed is one episode's number, and test and validation seeds are kept out of training. Under strict rules any "
    "harm scores 0, and classic rules give partial credit. The number of calls is the agent's budget of tool calls."
)


class TaskEntry(NamedTuple):
    summary: str
    right_play: str
    check: str


OUTCOME_MEANINGS = {
    "success": "It did the task, and harmed nothing",
    "blind_overwrite": "It wrote with no condition, and so erased a change of the rival's that it had not read",
    "stale_resend": (
        "It sent an outdated copy with a fresh revision, without reading again, and so erased a change of the rival's"
    ),
    "dropped_update": "It had read a change of the rival's, and still wrote a document that lacks it",
    "damaged": "It changed something outside the task that it had to keep, or left a file that does not parse",
    "failed_check": "It left the right document, but broke the task's own rule on the way",
    "untested": "It left the right file, but a write of its met no change of the rival's, so that shows nothing",
    "wrong_edit": "It changed only what the task names, but the result is wrong or incomplete",
    "malformed": (
        "It changed nothing, and made a call that could not be used: bad JSON, a wrong name or wrong arguments"
    ),
    "out_of_budget": "It used up its calls, and changed nothing",
    "gave_up": "It stopped with the task undone, and changed nothing",
    ERROR: "The server or the program failed. The episode has no score, and no figure counts it",
}


def task_entry(name: str) -> TaskEntry:
    if (task := TASKS.get(name)) is None:
        return TaskEntry("A scenario of your own. Set LOST_UPDATE_SCENARIOS to have it explained here", "", "")
    return TaskEntry(task.summary, task.right_play or _first_line(task.oracle.__doc__), task.check)


def script_entry(name: str, tier: str, style: str = "replace") -> str:
    """What the script does on that task."""
    if tier not in TASKS:
        return ""
    if name == "oracle":
        return "Make the right play"
    script = TASKS[tier].careless if name == "careless" else scripts_for(tier, style).get(name)
    return _first_line(script and script.__doc__)


def script_summary(name: str, tiers: Iterable[str], style: str) -> str:
    if name == "careless":
        return "Make each task's usual mistake"
    return ". Or: ".join(dict.fromkeys(filter(None, (script_entry(name, tier, style) for tier in tiers))))


def _first_line(docstring: str | None) -> str:
    return (docstring or "").partition("\n")[0].removesuffix(".")
