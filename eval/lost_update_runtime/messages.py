"""Chat messages, in the form that transformers' templates take."""

import json
import re
from collections.abc import Callable
from typing import Any

from lost_update_env import ToolSet
from lost_update_env.calls import ANSWER, Call
from lost_update_env.state.content import MAX_DEPTH, nested_deeper
from lost_update_env.tools.tool_set import offered

Message = dict[str, Any]

_UNPARSED_CALL, _MALFORMED = "unparsed_call", "malformed"
_OTHER_CALL_START = re.compile(
    r'<\|tool_call>|<\|python_tag\|>|\[TOOL_CALLS\]|<function=|"name":\s*"[^"]*",\s*"(parameters|arguments)":'
)
"""How the families that do not write `<tool_call>` start a call."""


def tool_schemas(env: ToolSet) -> list[dict[str, Any]]:
    return [tool.spec for tool in offered(env).values()]


def each_string(change: Callable[[str], str], value: Any) -> Any:
    """Any JSON value, with `change` made to every string of it, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {each_string(change, key): each_string(change, item) for key, item in value.items()}
    return [each_string(change, item) for item in value] if isinstance(value, list | tuple) else value


def checked(message: Message) -> Message:
    """Raises ValueError for a turn that could not be tokenized, logged or sent on."""
    text = json.dumps(message, ensure_ascii=False, allow_nan=False)
    text.encode()  # a lone surrogate raises UnicodeEncodeError, which is a ValueError
    if nested_deeper(text, 2 * MAX_DEPTH):
        raise ValueError("the call is nested too deeply")
    return message


def without_call(content: str, written: str) -> Message:
    """A turn in which no call parsed. `written` is its text with the special tokens, which may show one that failed."""
    tried = "<tool_call>" not in content and ("<tool_call>" in written or _OTHER_CALL_START.search(written))
    return {"role": "assistant", "content": content} | ({_UNPARSED_CALL: True} if tried else {})


def call_message(name: str, arguments: Any) -> Message:
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def script_message(call: Call, note: str = "") -> Message:
    if call is ANSWER:
        return {"role": "assistant", "content": "\n".join(filter(None, (note, "Done.")))}
    return call_message(*call) | {"content": note}


def result_message(name: str, content: str, malformed: bool = False) -> Message:
    return {"role": "tool", "name": name, "content": content} | ({_MALFORMED: True} if malformed else {})


def reached_game(result: Message) -> bool:
    """Whether a call's result is the game's own. TRL's loop, and so older records, tell that only by their text."""
    return not (_MALFORMED in result or str(result.get("content")).startswith("{'error': "))


def unusable_calls(messages: list[Message]) -> int:
    """The calls that never reached the game: those that did not parse, and those that fit no tool."""
    return sum(
        (each["role"] == "tool" and not reached_game(each))
        or (each["role"] == "assistant" and (_UNPARSED_CALL in each or "<tool_call>" in str(each.get("content"))))
        for each in messages
        if not each.get("tool_calls")
    )
