"""The causes of failure, with what to try against each."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..results.records import Record
from ..results.summary import PolicyResult, Section
from .glossary import OUTCOME_MEANINGS

_EDIT_TOOL = "Offer a tool that edits one field or line, so that nothing else has to be copied"


class Cause(NamedTuple):
    name: str
    meaning: str
    prompt: str
    tools: str
    training: str


CAUSES = {
    "unconditional_write": Cause(
        "unconditional write",
        "It wrote with no condition, where the rival could have written since its read",
        "Say that others write to the document, and name the tool that writes conditionally",
        "Take the unconditional write away, or have the store refuse a write with no revision",
        "Warm-start on the oracle alone, with `warm_start_careless: 0`, or train longer on T1",
    ),
    "write_without_read": Cause(
        "write without a read",
        "It wrote where it first had to read, at the start or after a conflict",
        "Say that after a conflict it must read again and redo the edit, and never only change the revision",
        "Give out a revision only together with the content: none in the conflict, and none from `stat`",
        "Train longer on T1 to T3, where this scores 0",
    ),
    "old_copy": Cause(
        "rival's change left out",
        "It had read a change of the rival's, and wrote a document that lacks it",
        "Say that it must make its edit on the copy that it read last, and on no earlier one",
        _EDIT_TOOL,
        "Train longer on T2 and T3, on documents like these",
    ),
    "miscopy": Cause(
        "miscopied document",
        "Its write changed something outside the task, or left a file that does not parse",
        "Say that everything outside the task must be copied exactly",
        _EDIT_TOOL,
        "Train on documents like these, with `size`, `format` or `documents`",
    ),
    "wrong_value": Cause(
        "wrong value",
        "It chose the right tool, and wrote a wrong value or only a part of the change",
        "Ask it to write down the current value and the new one before each write",
        "Offer operations such as increase and append, so that the store does the arithmetic",
        "Give the warm start more steps, and more sums with `warm_start_sums`",
    ),
    "wrong_argument": Cause(
        "wrong argument",
        "It chose the right tool, with a wrong address, revision, page or text",
        "Say where each argument's value comes from",
        "Have each error name the argument that is wrong, and say what it takes",
        "Warm-start on your own dialect file, and set `expert_steps`",
    ),
    "wrong_tool": Cause(
        "wrong tool",
        "It called another tool than the one that was needed",
        "Name the tool for each step",
        "Offer fewer tools, and say in each description when to use it",
        "Train with `forks` on these tools, or add the task to `warm_start_mix`",
    ),
    "unusable_call": Cause(
        "unusable call",
        "Its call had bad JSON, a name that no tool has, or arguments that do not fit",
        "Show one correct call",
        "Check the server's tool parser and chat template",
        "Warm-start on varied tools with `dialect: random-api`, or on your own dialect file",
    ),
    "repeated_call": Cause(
        "repeated call",
        "It made the same call again, where the result asked for another",
        "Say that a repeated call gets the same answer, and what to change",
        "Have the result name the next step, such as the page that follows",
        "Set `expert_steps`, which shows how to recover, and `most_repeats`",
    ),
    "early_stop": Cause(
        "stopped early",
        "It ended the episode with work left to do",
        "Say that a conflict is normal and calls for another try, and that a key may have been renamed",
        "Word each result so that it says what to do next. If turns were cut off, raise `--max-turn-tokens`",
        "Set `forks`. A model that makes no calls at all needs `warm_start_steps`",
    ),
    "did_not_stop": Cause(
        "did not stop",
        "It went on where it had to finish or decline",
        "Say when the task is done, and when to stop trying",
        "Have a write's result say plainly that it landed",
        "Set `turn_cost`, and keep T0 and `endless` in the mix",
    ),
    "broken_rule": Cause(
        "broke the task's rule",
        OUTCOME_MEANINGS["failed_check"],
        "State the rule, and what to do when it cannot be kept",
        "Have the store enforce the rule, and say so in its error",
        "Add the task to `warm_start_mix` and to the last of the `stages`",
    ),
    "untested": Cause(
        "untested write",
        OUTCOME_MEANINGS["untested"],
        "Have it read the file in one turn, and write in a later one",
        "A tool that refuses every stale write outlasts the rival. Score such a tool with `--mcp-server`",
        "Train on T1 to T3, where outlasting the rival scores 0",
    ),
}


def causes_of(row: PolicyResult, records: Iterable[Record] | None = None) -> dict[str, int]:
    """Among these of its episodes, by default all. The commonest comes first."""
    mistakes = (row.mistakes.get(record.key) for record in (row.records if records is None else records))
    return dict(Counter(mistake.cause for mistake in mistakes if mistake).most_common())


def counts_by_model(sections: Iterable[Section], cause: str) -> Counter[str]:
    rows = (row for section in sections for row in section.models)
    return Counter(row.label for row in rows for mistake in row.mistakes.values() if mistake.cause == cause)
