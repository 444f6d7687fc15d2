"""One request to an endpoint: its time limit, its retries, and the settings that a server asks to have changed."""

import asyncio
import os
import random
import re
import threading
import time
import weakref
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, InvalidStateError, wait
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from lost_update_runtime.messages import Message
from lost_update_runtime.options import ModelOptions

from .faults import ContextFull, Rejected, Transient, fault_of
from .keys import OPENAI_KEY, OPENAI_URL, key_variable, only_this_key, read_key
from .replies import Reply, read_reply

LONGEST_WAIT = 120.0
"""Seconds. A server that asks for more with Retry-After is out of quota for now."""
_UNKNOWN_FIELD = re.compile(r"unsupported|not (permitted|allowed|supported)|unknown|unrecognized|extra_forbidden", re.I)
_NO_TEMPERATURE = re.compile(r"temperature(?!\\*['\"]?\s*[:=]\s*[0-9])", re.I)
"""The word, other than in an echo of the request."""
_STANDARD_FIELDS = ("role", "content", "tool_calls", "tool_call_id")


class Client:
    """Any thread may call `complete`. Requests run on an event loop, since only there can they be cancelled.

    The `openai` client's own time limit holds for each read, so a server that trickles would never meet it.
    """

    def __init__(self, model: str, options: ModelOptions) -> None:
        url = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL if options.base_url is None else options.base_url
        variable = key_variable(url, options.api_key_env)
        self.key = read_key(variable, named=options.api_key_env is not None)
        token = self.key or "none"  # local servers take any key, and the client insists on one
        self._openai = openai.AsyncOpenAI(
            base_url=url,
            api_key=token,
            default_headers=None if variable == OPENAI_KEY else only_this_key(token),
            timeout=None,
            max_retries=0,
        )
        self.url = str(self._openai.base_url)
        self._model, self._options = model, options
        own = {
            "temperature": options.temperature or 0.0,
            "top_p": options.top_p if options.top_p < 1 else None,
            "max_tokens": options.max_turn_tokens,
        }
        self.settings = {name: value for name, value in (own | options.extra_body).items() if value is not None}
        """The fields of a request besides its model, messages and tools."""
        self._rejected_fields: set[str] = set()
        self._temperature_accepted = False
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        weakref.finalize(self, self._loop.call_soon_threadsafe, self._loop.stop)
        self._aborted: Future[Any] = Future()

    def complete(self, messages: list[Message], tools: list[dict[str, Any]]) -> Reply:
        """Raises RequestFailed, or CancelledError after `abort`."""
        if self._aborted.done():
            raise CancelledError
        reply = asyncio.run_coroutine_threadsafe(self._retried(messages, tools), self._loop)
        wait((reply, self._aborted), return_when=FIRST_COMPLETED)
        reply.cancel()  # which does nothing to one that has come
        return reply.result()

    def abort(self) -> None:
        with suppress(InvalidStateError):  # a second abort
            self._aborted.set_result(None)

    async def _retried(self, messages: list[Message], tools: list[dict[str, Any]]) -> Reply:
        failures = 0
        while True:
            sent = [
                {name: value for name, value in each.items() if name not in self._rejected_fields} for each in messages
            ]
            body = self.settings | {"messages": sent, "tools": tools}
            try:
                reply = await self._once(body)
                self._temperature_accepted |= "temperature" in body
                return reply
            except Rejected as refusal:
                if isinstance(refusal, ContextFull) or not self._adapt(body, str(refusal)):
                    raise
            except Transient as fault:
                pause = min(0.5 * 2 ** min(failures, 4), 8) * random.uniform(0.75, 1)
                failures += 1
                if failures > self._options.retries or (fault.retry_after or 0) > LONGEST_WAIT:
                    raise
                await asyncio.sleep(pause if fault.retry_after is None else fault.retry_after)

    async def _once(self, body: dict[str, Any]) -> Reply:
        create = self._openai.chat.completions.with_raw_response.create
        try:
            async with asyncio.timeout(self._options.timeout):
                response = await create(model=self._model, messages=[], extra_body=body)
        except TimeoutError:
            raise Transient(f"the request timed out after {self._options.timeout:g} s") from None
        except openai.APIStatusError as error:
            raise fault_of(error.status_code, error.response.text, _retry_after(error.response.headers)) from None
        except openai.APIConnectionError as error:
            raise Transient(f"{error} {error.__cause__ or ''}".strip()) from None
        try:
            return read_reply(response.text)
        except Transient as fault:
            raise Transient(str(fault), _retry_after(response.headers)) from None

    def _adapt(self, body: dict[str, Any], refusal: str) -> bool:
        """Whether there is another way to send `body` that changes nothing that the user chose."""
        chosen = self._options.extra_body
        if "max_tokens" in body and "max_completion_tokens" in refusal and _UNKNOWN_FIELD.search(refusal):
            self.settings = _without(self.settings, "max_tokens") | {"max_completion_tokens": body["max_tokens"]}
            return True
        default_temperature = self._options.temperature is None and "temperature" not in chosen
        if "temperature" in body and _NO_TEMPERATURE.search(refusal) and default_temperature:
            if self._temperature_accepted:  # the episodes of one policy are all sampled alike
                return False
            self.settings = _without(self.settings, "temperature")
            return True
        attached = {name for message in body["messages"] for name in message if name not in _STANDARD_FIELDS}
        named = {name for name in attached if re.search(rf"\b{re.escape(name)}\b", refusal)}
        if named and _UNKNOWN_FIELD.search(refusal):
            self._rejected_fields |= named
            return True
        return False


def _without(settings: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key != name}


def _retry_after(headers: Any) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, float(parsedate_to_datetime(headers["retry-after"]).timestamp()) - time.time())
    return None
