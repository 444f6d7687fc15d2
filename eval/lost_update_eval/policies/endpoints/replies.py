"""From a server's answer to a turn of the game, and from that turn back into the next request."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from lost_update_runtime.messages import Message

from ...messages import from_openai, is_stub
from .faults import BAD_CALL, BadCall, Fatal, RequestFailed, Transient, fault_of, status_in

_CUT_OFF = ("length", "model_length", "max_tokens")
_SERVER_GAVE_UP = ("error", "abort", "insufficient_system_resource")
_THOUGHT = re.compile(r"^.*</think>|<think>.*", re.DOTALL)
_XML_CALL = re.compile(r"<function=[\w.-]+>.*</function>", re.DOTALL)
_NO_PARSER = (
    "the server left a well-formed <tool_call> in the text. Start it with its parser: for vLLM "
    "--enable-auto-tool-choice --tool-call-parser hermes (qwen3_coder for Qwen3.5), and for llama.cpp --jinja"
)


class Reply(NamedTuple):
    turn: Message
    """What the game takes and the record stores. `attached` holds whatever else the server put on it."""
    message: Message
    """As the server gave it, but with its calls in OpenAI's form."""
    cut_off: bool
    input_tokens: int
    output_tokens: int


def read_reply(text: str) -> Reply:
    """Raises RequestFailed for an answer that holds no turn of the model's."""
    try:
        answer = json.loads(text.removeprefix("\ufeff"), parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        if text.lstrip().startswith("<"):
            raise Fatal(f"it answered with a web page, so check --base-url: {' '.join(text.split())}") from None
        raise Transient(f"the answer is not JSON: {text}") from None
    try:
        return _reply(answer)
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise Transient(f"the answer is no chat completion: {text}") from None


def _reply(answer: Any) -> Reply:
    if error := answer.get("error") or answer["choices"][0].get("error"):
        raise fault_of(status_in(error), json.dumps(error, ensure_ascii=False))
    choice = answer["choices"][0]
    reason = str(choice.get("finish_reason")).lower()
    if BAD_CALL.search(reasons := f"{reason} {choice.get('native_finish_reason') or ''}"):
        raise BadCall(reasons.strip())
    if reason in _SERVER_GAVE_UP:
        raise Transient(f"the turn ended in {reason!r}")
    if reason.startswith("content_filter"):
        raise RequestFailed("the server's content filter ended the turn")
    message = _message_in(answer["choices"], reason)
    turn = from_openai(message)
    turn["content"] = turn["content"].strip()  # a template adds its own newline ahead of a call
    if not message.get("tool_calls") and _holds_only_good_calls(turn["content"]):
        raise RequestFailed(_NO_PARSER)
    is_in_parts = isinstance(message.get("content"), list)
    attached = _extras(message, ("role", "tool_calls") if is_in_parts else ("role", "tool_calls", "content"))
    on_calls = [_extras(call, ("id", "type", "function", "index")) for call in message["tool_calls"]]
    if any(on_calls):
        attached["tool_calls"] = on_calls
    # A lone surrogate could not be sent back.
    attached = json.loads(json.dumps(attached, ensure_ascii=False).encode(errors="replace"))
    usage = answer.get("usage")
    tokens = (_count(usage, name) for name in ("prompt_tokens", "completion_tokens"))
    return Reply(turn | ({"attached": attached} if attached else {}), message, reason in _CUT_OFF, *tokens)


def _message_in(choices: list[Message], reason: str) -> Message:
    """Gemini leaves out a message that is empty, and some gateways give the text and the calls a choice each."""
    parts = [choice["message"] for choice in choices if choice.get("message") is not None]
    if not parts and (reason not in ("stop", *_CUT_OFF) or choices[0].keys() & {"text", "delta"}):
        raise LookupError("message")
    calls = []
    for part in parts:
        given = part.get("tool_calls") or {"function": part.get("function_call")}
        calls += [_nested(call) for call in (given if isinstance(given, list) else [given]) if not is_stub(call)]
    return (parts[0] if parts else {}) | {"tool_calls": calls, "function_call": None}


def _nested(call: Message) -> Message:
    """Some servers put the name and the arguments on the call itself. A call with no name fits no tool."""
    function = call.get("function") or call
    own = {"name": function.get("name") or "", "arguments": function.get("arguments")}
    return _extras(call, own) | {"function": own}


def _extras(given: Message, known: Collection[str]) -> Message:
    """An empty string counts: DeepSeek wants `reasoning_content` back even then."""
    return {name: value for name, value in given.items() if name not in known and value not in (None, [], {})}


def _count(usage: Any, name: str) -> int:
    with suppress(LookupError, TypeError, ValueError, OverflowError):
        return max(0, int(float(usage[name])))
    return 0


def _holds_only_good_calls(text: str) -> bool:
    """One bad call among them would leave only text in training too, and is the model's fault."""
    calls = [part.partition("</tool_call>") for part in _THOUGHT.sub("", text).split("<tool_call>")[1:]]
    return bool(calls) and all(closed and _is_call(body.strip()) for body, closed, _ in calls)


def _is_call(body: str) -> bool:
    with suppress(ValueError, RecursionError, LookupError, TypeError):
        call = json.loads(body)
        return isinstance(call["name"], str) and isinstance(call["arguments"], dict)
    return bool(_XML_CALL.fullmatch(body))


def answered(reply: Reply, results: list[Message], number: int) -> list[Message]:
    """A turn and its results in OpenAI's form, where ids tie them together."""
    calls: list[Message] = []
    on_calls = reply.turn.get("attached", {}).get("tool_calls") or [{}] * len(results)
    for index, (given, call) in enumerate(zip(reply.message["tool_calls"], reply.turn["tool_calls"], strict=True)):
        # Servers refuse a history with an odd name, or arguments that are no object. The result says what was wrong.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call["function"]["name"])[:64] or "_"
        arguments = call["function"]["arguments"]
        text = json.dumps(arguments if isinstance(arguments, dict) else {}, ensure_ascii=False)
        usable = isinstance(given.get("id"), str) and given["id"] not in ("", *(each["id"] for each in calls))
        own = {"id": given["id"] if usable else f"call_{number}_{index}", "type": "function"}
        calls.append(on_calls[index] | own | {"function": {"name": name, "arguments": text}})
    answers = [
        {"role": "tool", "tool_call_id": call["id"], "content": result["content"]}
        for call, result in zip(calls, results, strict=True)
    ]
    turn = {"role": "assistant", "content": reply.turn["content"]} | reply.turn.get("attached", {})
    return [turn | {"tool_calls": calls}, *answers]
