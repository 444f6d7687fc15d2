"""A model behind an OpenAI-compatible endpoint, with native tool calls."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import openai
from pydantic import HttpUrl, ValidationError

from lost_update_env import SharedDocument

from ..errors import BadInput
from ..messages import Message, from_openai, tool_schemas
from ..policy import Policy
from ..rollout import Rollout
from ..runtime.options import ModelOptions

PREFIX = "openai:"
OPENAI_URL, OPENAI_KEY = "https://api.openai.com/v1", "OPENAI_API_KEY"
_HOPELESS = (openai.AuthenticationError, openai.PermissionDeniedError, openai.NotFoundError)


def endpoint_policy(name: str, options: ModelOptions) -> Policy:
    endpoint = Endpoint(name.removeprefix(PREFIX), options)
    # Two servers can serve different weights under one name. A hash, since a URL may hold a password.
    server = hashlib.sha256(endpoint.url.encode()).hexdigest()[:12]
    return Policy(name, endpoint.play, sampling=options.sampling(server=server))


def key_variable(url: str, named: str | None) -> str | None:
    """The variable whose key goes to `url`. OpenAI's goes to another host, or in the clear, only if it is named."""
    try:
        parsed = HttpUrl(url)
    except ValidationError as error:
        raise BadInput(f"--base-url or OPENAI_BASE_URL: {error.errors()[0]['msg']}") from None
    # Pydantic ends the host at a backslash, and the client, which is what connects, does not.
    is_openai = "\\" not in url and parsed.scheme == "https" and f".{parsed.host}".endswith(".api.openai.com")
    return OPENAI_KEY if named is None and is_openai else named


def _only_this_key(key: str) -> dict[str, Any]:
    """Headers that cancel those which the client takes from the variables of a user's OpenAI account."""
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
    names = [name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name.lower() != "authorization"]
    return dict.fromkeys(names, openai.Omit()) | {"Authorization": f"Bearer {key}"}


class Endpoint:
    """The client retries rate limits, 5xx answers and time-outs with backoff, and honours Retry-After."""

    def __init__(self, model: str, options: ModelOptions) -> None:
        if not model:
            raise BadInput(f"name the model after {PREFIX}")
        url = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL if options.base_url is None else options.base_url
        variable = key_variable(url, options.api_key_env)
        self._key = os.environ.get(variable, "").strip() if variable else ""
        if variable is not None and not self._key:
            # A mistaken --api-key-env may be the key itself, so it is not quoted.
            raise BadInput(
                f"{PREFIX}{model} needs a key in {OPENAI_KEY}, or the --base-url of another server"
                if options.api_key_env is None
                else "the variable that --api-key-env names is not set"
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise BadInput(f"{variable} holds characters that no key has")
        token = self._key or "none"  # local servers take any key, and the client insists on one
        self._client = openai.OpenAI(
            base_url=url,
            api_key=token,
            default_headers=None if variable == OPENAI_KEY else _only_this_key(token),
            timeout=options.timeout,
            max_retries=options.retries,
        )
        self.url = str(self._client.base_url)
        self._concurrency = options.concurrency
        tool_schemas(SharedDocument())  # its import of transformers must not happen in several threads at once
        self._request: dict[str, Any] = {"model": model, "temperature": options.temperature or 0.0}
        if options.top_p < 1:
            self._request["top_p"] = options.top_p
        if options.max_turn_tokens:
            self._request["max_tokens"] = options.max_turn_tokens

    def play(self, rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        waiting = iter(rollouts)
        with ThreadPoolExecutor(self._concurrency) as pool:
            running = {pool.submit(self._episode, rollout) for rollout in islice(waiting, self._concurrency)}
            while running:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
                running |= {pool.submit(self._episode, rollout) for rollout in islice(waiting, len(done))}

    def _episode(self, rollout: Rollout) -> Rollout:
        sent = list(rollout.messages)
        # `return` is transformers' own addition to a schema, and strict servers refuse it.
        tools = [
            {**tool, "function": {key: value for key, value in tool["function"].items() if key != "return"}}
            for tool in tool_schemas(rollout.env)
        ]
        while not rollout.over:
            try:
                response = self._client.chat.completions.create(messages=sent, tools=tools, **self._request)  # type: ignore[arg-type]
                choice = response.choices[0]
                if str(choice.finish_reason) == "error":  # a gateway's way to report a provider that failed midway
                    raise ValueError("the turn ended in an error")
                reply = choice.message.to_dict(warnings=False)
                turn = from_openai(reply)
            except _HOPELESS as error:
                keyless = not self._key and not isinstance(error, openai.NotFoundError)
                hint = " No key was sent: name the variable that holds one with --api-key-env." if keyless else ""
                refusal = f"the endpoint refused {self._request['model']}: {self._describe(error)}{hint}"
                raise BadInput(refusal) from None
            except (openai.APIError, ValueError, TypeError, LookupError, AttributeError) as error:
                rollout.error = self._describe(error)  # the last four: an answer that is no chat completion
                break
            if response.usage:
                rollout.input_tokens += response.usage.prompt_tokens or 0
                rollout.output_tokens += response.usage.completion_tokens or 0
            if results := rollout.take(turn):
                sent += _answered(reply, turn, results, len(sent))
            rollout.truncated = choice.finish_reason == "length" and not results
        return rollout

    def _describe(self, error: Exception) -> str:
        """Servers like to quote the key that they were sent."""
        text = f"{type(error).__name__}: {error}"
        return (text.replace(self._key, "[key]") if self._key else text)[:300]


def _answered(reply: Message, turn: Message, results: list[Message], number: int) -> list[Message]:
    """A turn and its results in OpenAI's form, where ids tie them together."""
    calls = [
        {
            "id": given.get("id") or f"call_{number}_{index}",
            "type": "function",
            "function": {"name": call["function"]["name"], "arguments": json.dumps(call["function"]["arguments"])},
        }
        for index, (given, call) in enumerate(zip(reply["tool_calls"], turn["tool_calls"], strict=True))
    ]
    answers = [
        {"role": "tool", "tool_call_id": call["id"], "content": result["content"]}
        for call, result in zip(calls, results, strict=True)
    ]
    return [{**turn, "tool_calls": calls}, *answers]
