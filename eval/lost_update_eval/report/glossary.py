"""What the report's terms mean, and what to do about each kind of failure."""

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


class OutcomeEntry(NamedTuple):
    meaning: str
    prompt: str = ""
    tools: str = ""
    training: str = ""


OUTCOME_ENTRIES = {
    "success": OutcomeEntry("It did the task, and harmed nothing"),
    "blind_overwrite": OutcomeEntry(
        "It wrote with no condition, and so erased a change of the rival's that it had not read",
        "Say that others write to the document, and name the tool that writes conditionally",
        "Take the unconditional write away, or have the store refuse a write with no revision",
        "Warm-start on the oracle alone, with `warm_start_careless: 0`, or train longer on T1",
    ),
    "stale_resend": OutcomeEntry(
        "It sent an outdated copy with a fresh revision, without reading again, and so erased a change of the rival's",
        "Say that after a conflict it must read again and redo the edit, and never only change the revision",
        "Give out a revision only together with the content: none in the conflict, and none from `stat`",
        "Train longer on T1 to T3, where this scores 0",
    ),
    "dropped_update": OutcomeEntry(
        "It had read a change of the rival's, and still wrote a document that lacks it",
        "Say that it must make its edit on the copy that it read last, and on no earlier one",
        "Offer a tool that edits one field or line, so that nothing else has to be copied",
        "Train longer on T2 and T3, on documents like these",
    ),
    "damaged": OutcomeEntry(
        "It changed something outside the task that it had to keep, or left a file that does not parse",
        "Say that everything outside the task must be copied exactly",
        "Offer a tool that edits one field or line, so that nothing else has to be copied",
        "Train on documents like these, with `size`, `format` or `documents`",
    ),
    "failed_check": OutcomeEntry(
        "It left the right document, but broke the task's own rule on the way",
        "State the rule, and what to do when it cannot be kept",
        "Have the store enforce the rule, and say so in its error",
        "Add the task to `warm_start_mix` and to the last of the `stages`",
    ),
    "untested": OutcomeEntry(
        "It left the right file, but a write of its met no change of the rival's, so that shows nothing",
        "Have it read the file in one turn, and write in a later one",
        "A tool that refuses every stale write outlasts the rival. Score such a tool with `--mcp-server`",
        "Train on T1 to T3, where outlasting the rival scores 0",
    ),
    "wrong_edit": OutcomeEntry(
        "It changed only what the task names, but the result is wrong or incomplete",
        "Ask it to write down the current value and the new one before each write",
        "Offer operations such as increase and append, so that the store does the arithmetic",
        "Give the warm start more steps, and more sums with `warm_start_sums`",
    ),
    "malformed": OutcomeEntry(
        "It changed nothing, and made a call that could not be used: bad JSON, a wrong name or wrong arguments",
        "Show one correct call",
        "Check the server's tool parser and chat template, and have each error name the argument that is wrong",
        "Warm-start on varied tool names with `dialect: random`, or on your own dialect file",
    ),
    "out_of_budget": OutcomeEntry(
        "It used up its calls, and changed nothing",
        "Say what a conflict means, and when to stop trying",
        "Return the current content with a conflict, which saves a call each time",
        "Add T2 and `endless` to the mix",
    ),
    "gave_up": OutcomeEntry(
        "It stopped with the task undone, and changed nothing",
        "Say that a conflict is normal and calls for another try, and that a key may have been renamed",
        "Word the conflict so that it says what to do next. If turns were cut off, raise `--max-turn-tokens`",
        "A model that makes no calls at all needs a warm start: set `warm_start_steps`",
    ),
    ERROR: OutcomeEntry("The server or the program failed. The episode has no score, and no figure counts it"),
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
