"""Chat messages, in the form that transformers' templates take."""

import json
import re
from typing import Any

from lost_update_env import ToolSet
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


def openai_tools(env: ToolSet) -> list[dict[str, Any]]:
    """`return` is transformers' own addition to a schema, and strict servers refuse it."""
    return [
        {**tool, "function": {key: value for key, value in tool["function"].items() if key != "return"}}
        for tool in tool_schemas(env)
    ]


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


def from_openai(reply: Message) -> Message:
    """A turn whose arguments may be JSON text. As in training, one call that does not parse leaves only text."""
    content = text_of(reply.get("content")).encode(errors="replace").decode()
    calls = [call["function"] for call in reply.get("tool_calls") or ()]
    if not calls:
        return without_call(content, content)
    try:
        parsed = [call_message(str(call["name"]), _arguments(call.get("arguments")))["tool_calls"][0] for call in calls]
        return checked({"role": "assistant", "content": content, "tool_calls": parsed})
    except (ValueError, RecursionError):
        written = "".join(f"<tool_call>{call['name']} {call.get('arguments')}</tool_call>" for call in calls)
        return {"role": "assistant", "content": content + written.encode(errors="replace").decode()}


def to_openai(messages: list[Message]) -> list[Message]:
    """With arguments as JSON text, and an id that joins each call to its result."""
    converted: list[Message] = []
    unanswered: list[str] = []
    for message in messages:
        new = {"role": message["role"], "content": message.get("content") or ""}
        if message["role"] == "tool":
            new["tool_call_id"] = unanswered.pop(0)
        elif calls := [call["function"] for call in message.get("tool_calls") or ()]:
            unanswered = [f"call_{len(converted)}_{number}" for number in range(len(calls))]
            new["tool_calls"] = [
                {"id": id_, "type": "function", "function": call | {"arguments": json.dumps(call["arguments"])}}
                for id_, call in zip(unanswered, calls, strict=True)
            ]
        converted.append(new)
    return converted


def text_of(content: Any) -> str:
    """Content may be a list of parts. Those that are no text, such as thoughts, are left out."""
    if isinstance(content, list):
        parts = [{"text": part} if isinstance(part, str) else part for part in content]
        return "".join(str(part.get("text") or "") for part in parts if part.get("type", "text") == "text")
    return str(content or "")


def _arguments(given: Any) -> Any:
    arguments = json.loads(given.strip() or "{}") if isinstance(given, str) else given
    return {} if arguments is None else arguments


def call_message(name: str, arguments: Any) -> Message:
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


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
