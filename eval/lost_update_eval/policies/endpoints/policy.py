"""Playing episodes through an endpoint. What the model caused is scored, and what the server caused is not."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import Any

from lost_update_env.errors import BadInput
from lost_update_runtime.messages import Message
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.rollout import Rollout

from ...messages import openai_tools, text_of
from ...policy import ENDPOINT, Failures, Policy, in_threads
from .client import Client
from .faults import BadCall, ContextFull, Fatal, Rejected, RequestFailed, Transient, TurnTooLong
from .keys import secrets_in, without, without_secrets
from .replies import Reply, answered

SHORTEST_KEY = 8
"""A shorter one is a placeholder such as EMPTY, which a model may write by chance."""
CAUSE_CHARACTERS = 400


def endpoint_policy(name: str, options: ModelOptions) -> Policy:
    endpoint = Endpoint(name.removeprefix(ENDPOINT), options)
    # Two servers can serve different weights under one name. A hash, since a URL may hold a password.
    server = hashlib.sha256(endpoint.client.url.encode()).hexdigest()[:12]
    more = {"extra_body": endpoint.hidden(without_secrets(options.extra_body)), "as_served": options.as_served}
    sampling = options.sampling(server=server, **{key: value for key, value in more.items() if value})
    return Policy(
        name,
        endpoint.play,
        sampling=sampling,
        packages=("openai",),
        pinned=False,
        system_prompt=options.system_prompt,
        abort=endpoint.client.abort,
    )


class Endpoint:
    def __init__(self, model: str, options: ModelOptions) -> None:
        if not model:
            raise BadInput(f"name the model after {ENDPOINT}")
        self.client = Client(model, options)
        self._model, self._options = model, options
        given = (self.client.key, *secrets_in(options.extra_body))
        self._secrets = [secret for secret in given if len(secret) >= SHORTEST_KEY]
        self._failures = Failures()
        self._keeps_text: bool | None = True if options.as_served else None
        self._probing = Lock()

    def play(self, rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        return in_threads(self._episode, rollouts, self._options.concurrency, self.client.abort)

    def hidden(self, value: Any) -> Any:
        """Any JSON value without the keys, which servers like to quote, perhaps as JSON."""
        for secret in self._secrets:
            for spelling in (secret, json.dumps(secret)[1:-1], secret.replace("/", "\\/")):
                value = without(spelling, value)
        return value

    def _episode(self, rollout: Rollout) -> Rollout:
        if verdict := self._failures.verdict:
            rollout.error = verdict
            return rollout
        try:
            self._converse(rollout)
        except RequestFailed as fault:
            cause = self._describe(fault)
            if isinstance(fault, Fatal) or (isinstance(fault, Rejected) and not self._failures.has_scored):
                raise BadInput(f"the endpoint refused {self._model}: {cause}{self._advice(fault)}") from None
            rollout.error = cause
            if isinstance(fault, Transient) or not self._failures.has_scored:  # the others belong to their episode
                self._failures.causes.append(cause)
        else:
            self._failures.scored()
        settings = self.client.settings
        rollout.request = self.hidden(without_secrets(settings))
        limit = settings.get("max_completion_tokens") or settings.get("max_tokens")
        rollout.turn_limit = limit if isinstance(limit, int) else None
        return rollout

    def _converse(self, rollout: Rollout) -> None:
        sent, first = list(rollout.messages), len(rollout.messages)
        tools = openai_tools(rollout.env)
        last: Reply | None = None
        while not rollout.over:
            try:
                reply = self.client.complete(sent, tools)
            except (ContextFull, TurnTooLong) as fault:
                if isinstance(fault, ContextFull) and len(sent) == first:  # the model has written nothing yet
                    raise
                rollout.truncated = True
                return
            except BadCall as fault:
                rollout.take({"role": "assistant", "content": f"<tool_call>{self._describe(fault)}</tool_call>"})
                return
            if last and last.turn["content"] and reply.input_tokens > last.input_tokens > 0:
                self._check_text_is_kept(sent, tools, reply.input_tokens)
            rollout.input_tokens += reply.input_tokens
            rollout.output_tokens += reply.output_tokens
            if results := rollout.take(self._keyless(reply.turn, rollout)):
                sent += answered(reply, results, len(sent))
            rollout.truncated = reply.cut_off and not results
            last = reply

    def _check_text_is_kept(self, sent: list[Message], tools: list[dict[str, Any]], tokens: int) -> None:
        """Once: if more text beside the last call makes the prompt no longer, the model never sees such text."""
        with self._probing:
            if self._keeps_text is None:
                index = max(place for place, message in enumerate(sent) if message["role"] == "assistant")
                longer = sent[index] | {"content": text_of(sent[index]["content"]) + " And so on." * 4}
                try:
                    probe = self.client.complete([*sent[:index], longer, *sent[index + 1 :]], tools)
                except (Rejected, BadCall, TurnTooLong):
                    return  # it tells nothing, and the next such turn tries again
                self._keeps_text = probe.input_tokens != tokens
        if not self._keeps_text:
            raise Fatal(
                "the model writes text beside its calls, and the server drops that text from the history, which "
                "changes how it plays. Use another server, or pass --as-served to score the two together"
            )

    def _keyless(self, turn: Message, rollout: Rollout) -> Message:
        for secret in self._secrets:
            if not any(secret in str(each["content"]) for each in rollout.messages):  # or it is a word of the game
                turn = without(secret, turn)
        return turn

    def _describe(self, fault: RequestFailed) -> str:
        text: str = without(self.client.key, self.hidden(str(fault)))
        return text[:CAUSE_CHARACTERS].encode(errors="replace").decode()

    def _advice(self, fault: RequestFailed) -> str:
        if isinstance(fault, ContextFull):
            return " The first request does not fit: give the server a longer context, or lower --max-turn-tokens."
        if isinstance(fault, Rejected):
            return " --extra-body sets a field of the request, or with null leaves one out."
        if not self.client.key and str(fault).startswith(("status 401", "status 403")):
            return " No key was sent: name the variable that holds one with --api-key-env."
        return ""
