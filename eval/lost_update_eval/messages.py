"""Tools and messages in the form of OpenAI's API."""

import json
from typing import Any

from lost_update_env import ToolSet
from lost_update_runtime.messages import Message, call_message, checked, tool_schemas, without_call


def openai_tools(env: ToolSet) -> list[dict[str, Any]]:
    """`return` is transformers' own addition to a schema, and strict servers refuse it."""
    return [
        {**tool, "function": {key: value for key, value in tool["function"].items() if key != "return"}}
        for tool in tool_schemas(env)
    ]


def from_openai(reply: Message) -> Message:
    """A turn whose arguments may be JSON text. As in training, one call that does not parse leaves only text."""
    content = text_of(reply.get("content")).encode(errors="replace").decode()
    calls = [call["function"] for call in reply.get("tool_calls") or () if not is_stub(call)]
    if not calls:
        return without_call(content, content)
    try:
        parsed = [call_message(str(call["name"]), _arguments(call.get("arguments")))["tool_calls"][0] for call in calls]
        return checked({"role": "assistant", "content": content, "tool_calls": parsed})
    except (ValueError, RecursionError):
        written = "".join(f"<tool_call>{call['name']} {call.get('arguments')}</tool_call>" for call in calls)
        return {"role": "assistant", "content": content + written.encode(errors="replace").decode()}


def is_stub(call: Any) -> bool:
    """Whether an entry of `tool_calls` holds nothing that a model wrote. LM Studio ends a turn of text with one."""
    function = call and (call.get("function") or call)
    return not function or (not function.get("name") and function.get("arguments") in (None, "", "{}", {}))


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
    content = [content] if isinstance(content, dict) else content
    if isinstance(content, list):
        parts = [{"text": part} if isinstance(part, str) else part for part in content if part]
        return "".join(str(part.get("text") or "") for part in parts if part.get("type", "text") == "text")
    return str(content or "")


def _arguments(given: Any) -> Any:
    arguments = json.loads(given.strip() or "{}") if isinstance(given, str) else given
    return {} if arguments is None else arguments
