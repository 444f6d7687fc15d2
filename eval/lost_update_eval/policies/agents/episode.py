"""One episode, for an agent that makes its calls when it pleases."""

from threading import Lock
from typing import Any

from lost_update_env import Refusal
from lost_update_env.state.content import compact
from lost_update_runtime.messages import Message, call_message, result_message
from lost_update_runtime.rollout import Rollout

from ...messages import from_openai


class AgentEpisode:
    """Each call becomes a turn of the rollout. Calls that are made together take their turns one by one."""

    def __init__(self, rollout: Rollout) -> None:
        self.rollout = rollout
        self.connected = False
        """Whether a program has reached its address."""
        self._lock = Lock()
        self._left = False

    def call(self, name: str, arguments: dict[str, Any]) -> Message:
        with self._lock:
            if not (self._left or self.rollout.over):
                for result in self.rollout.take(from_openai(call_message(name, arguments))):
                    return result
            return result_message(name, compact(Refusal(410, "episode_done").result))

    def leave(self, fault: str | None) -> Rollout:
        """A fault takes the score away only from an unfinished episode. A crash must not hide a lost update."""
        with self._lock:
            self._left = True
            if fault and not self.rollout.over and not self.rollout.env.grade.clobbers:
                self.rollout.error = fault
        return self.rollout
