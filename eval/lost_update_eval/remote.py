"""Playing an evaluation's episodes on an OpenEnv server.

The server sends no commit log, since that would give the rival away. So each call is also played in this process,
which supplies the record, and an episode on which the two differ is an infrastructure error.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import HttpUrl, ValidationError

from lost_update_env import Options
from lost_update_env.errors import BadInput
from lost_update_env.options import OPTIONS
from lost_update_env.tools.tool import Step
from lost_update_runtime.rollout import EpisodeKey, Rollout

from .software import need_openenv


class Server:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            parsed = HttpUrl(url)
        except ValidationError as error:
            raise BadInput(f"--env-url: {error.errors()[0]['msg']}") from None
        if parsed.username or parsed.password or parsed.query:
            raise BadInput("--env-url cannot hold a user, a password or a query, since errors that quote it are stored")
        need_openenv()
        from lost_update_env.client import LostUpdateEnv

        self._new_client: Callable[[], Any] = lambda: LostUpdateEnv(url, message_timeout_s=timeout).sync()
        self._idle: list[Any] = []
        self._busy: dict[Rollout, Any] = {}

    def start(self, key: EpisodeKey, options: Options) -> Rollout:
        rollout = MirroredRollout(key, options)
        rollout.client = client = self._busy[rollout] = self._idle.pop() if self._idle else self._new_client()
        sent = {
            name: value for name, value in vars(options).items() if not (OPTIONS[name].derived or OPTIONS[name].folder)
        }
        if options.dialect_definition:
            sent |= {"dialect": None, "dialect_definition": options.dialect_definition}

        def reset() -> object:
            return client.reset(seed=key.seed, tier=key.tier, **sent).observation.metadata["instruction"]

        _confirm(rollout, rollout.env.episode.instruction, reset)
        return rollout

    def finish(self, rollout: Rollout) -> None:
        client = self._busy.pop(rollout)
        if rollout.error is None:
            self._idle.append(client)
        else:
            client.close()

    def close(self) -> None:
        for client in (*self._idle, *self._busy.values()):
            with suppress(OSError):
                client.close()


class MirroredRollout(Rollout):
    client: Any

    def _step(self, name: str, arguments: Any) -> Step:
        from lost_update_env.client import without_wire_fields

        own = super()._step(name, arguments)
        if not own.malformed:
            _confirm(self, json.loads(own.text), lambda: without_wire_fields(self.client.call_tool(name, **arguments)))
        return own


def _confirm(rollout: Rollout, expected: object, ask: Callable[[], object]) -> None:
    from websockets.exceptions import WebSocketException

    if rollout.error is None:
        try:
            if ask() != expected:
                rollout.error = "the server plays another game: it has another version, or other --documents"
        except (OSError, RuntimeError, ValueError, LookupError, WebSocketException) as error:
            rollout.error = f"{type(error).__name__}: {error}"[:300]
