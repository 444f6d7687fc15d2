"""Whose fault a failed request is. Servers agree on little here, so this goes by their words as well as the status."""

import re
from typing import Any

_TRANSIENT_STATUSES = (408, 409, 425, 429, 498)
_REQUEST_STATUSES = (400, 413, 422)

_CONTEXT_FULL = re.compile(
    r"context[ _](length|window|size|limit)"  # most servers
    r"|maximum model length|max_model_len"  # vLLM
    r"|(prompt|input) (is )?too long"  # Anthropic, Ollama
    r"|exceeds the maximum number of tokens"  # Gemini
    r"|reduce the length of the messages",  # Groq
    re.IGNORECASE,
)
BAD_CALL = re.compile(
    r"tool_use_failed|output_parse_failed"  # Groq
    r"|error parsing tool call"  # Ollama
    r"|failed to parse (input at pos|tool call)"  # llama.cpp
    r"|malformed_function_call",  # Gemini
    re.IGNORECASE,
)
_TURN_TOO_LONG = re.compile(r"max_tokens or model output limit was reached")  # OpenAI's reasoning models
_OUT_OF_CREDIT = re.compile(r"insufficient[_ ](quota|credits|balance)|credit balance is too low", re.IGNORECASE)


class RequestFailed(Exception):
    """Holds the server's message. Raised directly, it costs only this episode its score."""


class Transient(RequestFailed):
    """The same request may work later."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Fatal(RequestFailed):
    """No request will work: the key, the credit, the model or the URL is wrong."""


class Rejected(RequestFailed):
    """The server will not take this request."""


class ContextFull(Rejected):
    """The conversation has outgrown the model."""


class TurnTooLong(RequestFailed):
    """The model used up the turn's tokens, and the server gives an error in place of what it wrote."""


class BadCall(RequestFailed):
    """The server could not parse a call that the model wrote."""


def fault_of(status: int | None, body: str, retry_after: float | None = None) -> RequestFailed:
    """`status` is None for an error that came inside a successful answer, and names no status of its own."""
    cause = f"{f'status {status}: ' if status else ''}{' '.join(body.split())}"
    if BAD_CALL.search(body):
        return BadCall(cause)
    if _TURN_TOO_LONG.search(body):
        return TurnTooLong(cause)
    if _OUT_OF_CREDIT.search(body):
        return Fatal(cause)
    if status in (None, *_REQUEST_STATUSES) and _CONTEXT_FULL.search(body):
        return ContextFull(cause)
    if status is None or status >= 500 or status in _TRANSIENT_STATUSES:
        return Transient(cause, retry_after)
    return Rejected(cause) if status in _REQUEST_STATUSES else Fatal(cause)


def status_in(error: Any) -> int | None:
    """Gateways that have already answered 200 put the provider's status into the error."""
    given = [str(error.get(name)) for name in ("code", "status")] if isinstance(error, dict) else []
    return next((int(code) for code in given if re.fullmatch(r"[45][0-9][0-9]", code)), None)
