"""Chat messages, in the form that transformers' templates take."""

import json
from functools import lru_cache
from typing import Any

from lost_update_env import ToolSet, tools_of
from lost_update_env.state.content import MAX_DEPTH, nested_deeper

Message = dict[str, Any]

_ERROR_START = "{'error': "


def tool_schemas(env: ToolSet) -> list[dict[str, Any]]:
    kind: type = type(env)
    return list(_schemas(kind))


@lru_cache(maxsize=2048)  # a random dialect has a class of its own
def _schemas(kind: type[ToolSet]) -> list[dict[str, Any]]:
    from transformers.utils import get_json_schema  # slow to import, and scripts need none

    return [get_json_schema(tool) for tool in tools_of(object.__new__(kind)).values()]


def checked(message: Message) -> Message:
    """Raises ValueError for a turn that could not be tokenized, logged or sent on."""
    text = json.dumps(message, ensure_ascii=False, allow_nan=False)
    text.encode()  # a lone surrogate raises UnicodeEncodeError, which is a ValueError
    if nested_deeper(text, 2 * MAX_DEPTH):
        raise ValueError("the call is nested too deeply")
    return message


def from_openai(reply: Message) -> Message:
    """A turn whose arguments may be JSON text. As in training, one call that does not parse leaves only text."""
    content = text_of(reply.get("content")).encode(errors="replace").decode()
    calls = [call["function"] for call in reply.get("tool_calls") or ()]
    if not calls:
        return {"role": "assistant", "content": content}
    try:
        parsed = [call_message(str(call["name"]), _arguments(call.get("arguments")))["tool_calls"][0] for call in calls]
        return checked({"role": "assistant", "content": content, "tool_calls": parsed})
    except (ValueError, RecursionError):
        written = "".join(f"<tool_call>{call['name']} {call.get('arguments')}</tool_call>" for call in calls)
        return {"role": "assistant", "content": content + written.encode(errors="replace").decode()}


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


def result_message(name: str, content: str) -> Message:
    return {"role": "tool", "name": name, "content": content}


def error_text(cause: object) -> str:
    """TRL's result for a call that names no tool, or the wrong arguments."""
    return str({"error": str(cause)})


def game_result(message: Message) -> dict[str, Any] | None:
    """The result in a tool message, or None if the call never reached the game."""
    content = message["content"]
    return None if content.startswith(_ERROR_START) else dict(json.loads(content))


def ends_episode(message: Message) -> bool:
    result = game_result(message)
    return result is not None and "steps_left" not in result


def unusable_calls(messages: list[Message]) -> int:
    """The calls that never reached the game: those that did not parse, and those that TRL turned down."""
    texts = [(each["role"], str(each.get("content"))) for each in messages if not each.get("tool_calls")]
    return sum(
        (role == "tool" and text.startswith(_ERROR_START)) or (role == "assistant" and "<tool_call>" in text)
        for role, text in texts
    )
