"""One conversation with the game. Every policy plays through this, and it treats calls as GRPOTrainer does."""

from typing import Any, NamedTuple

from lost_update_env import Options, ToolSet, make_env, opening_messages, tools_of

from .messages import Message, error_text, result_message, unknown_tool


class EpisodeKey(NamedTuple):
    """Names one playing of an episode, among those of one policy under the same options."""

    tier: str
    seed: int
    trial: int = 0


class Rollout:
    def __init__(self, key: EpisodeKey, options: Options, started: ToolSet | None = None) -> None:
        """`started` is an environment in an episode of its own, which `key` then only names."""
        self.key = key
        self.env = started or make_env(key.tier, **vars(options))
        self.messages = opening_messages(started.episode.instruction if started else self.env.reset(key.seed), self.env)
        self.truncated = False
        self.turn_limit: int | None = None
        """The tokens that a model may write in one turn."""
        self.request: dict[str, Any] | None = None
        """The settings that an endpoint was sent."""
        self.error: str | None = None
        """An infrastructure error, after which the episode has no score."""
        self.input_tokens = self.output_tokens = 0
        self._tools = set(tools_of(self.env))
        self._turns_left = options.budget

    def prompted(self, system_prompt: str | None) -> "Rollout":
        if system_prompt:
            self.messages[0] = {"role": "system", "content": system_prompt}
        return self

    @property
    def over(self) -> bool:
        return self.env.over or self._turns_left == 0 or self.truncated or self.error is not None

    def take(self, turn: Message) -> list[Message]:
        """Play one turn of the agent, and return its results. A turn with no call ends the episode."""
        results = [self._call(**call["function"]) for call in turn.get("tool_calls") or ()]
        self.messages += [turn, *results]
        self._turns_left = self._turns_left - 1 if results else 0
        return results

    def _call(self, /, name: str, arguments: object, **_: object) -> Message:
        if name not in self._tools:
            return unknown_tool(name)
        try:
            return result_message(name, getattr(self.env, name)(**arguments))  # type: ignore[arg-type]
        except TypeError as error:  # wrong arguments; a fault inside the game is raised again by its grader
            return result_message(name, error_text(error))
