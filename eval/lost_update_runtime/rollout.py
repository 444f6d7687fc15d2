"""One conversation with the game. Training, evaluation, scripts and tool servers all play through this."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lost_update_env import BASELINES, Call, Options, Script, ToolSet, make_env, opening_messages, run_script
from lost_update_env.baselines import script_turns
from lost_update_env.tools.tool import Step
from lost_update_env.tools.tool_set import answer_in_words, restarted, step

from .messages import Message, reached_game, result_message, script_message, unusable_calls


class EpisodeKey(NamedTuple):
    """Names one playing of an episode, among those of one policy under the same options."""

    tier: str
    seed: int
    trial: int = 0


@dataclass
class Tokens:
    """A conversation as a local model saw and wrote it."""

    ids: list[int] = field(default_factory=list)
    turns: list[range] = field(default_factory=list)
    """Where the model's own tokens are."""
    samples: list[Any] = field(default_factory=list)
    """Each turn as it was drawn, with its log-probabilities."""

    @property
    def prompt_length(self) -> int:
        return self.turns[0].start if self.turns else len(self.ids)

    def spread(self, own: list[list[Any]], others: list[Any]) -> list[Any]:
        """A value for each token after the prompt: from a list for each turn, and otherwise from one for all ids."""
        values = list(others)
        for turn, some in zip(self.turns, own, strict=True):
            values[turn.start : turn.stop] = some[: len(turn)]
        return values[self.prompt_length :]

    @property
    def mask(self) -> list[int]:
        """1 for the model's own tokens."""
        return self.spread([[1] * len(turn) for turn in self.turns], [0] * len(self.ids))


class Rollout:
    def __init__(self, key: EpisodeKey, options: Options, started: ToolSet | None = None) -> None:
        """`started` is an environment in an episode of its own, which `key` then only names."""
        self.key = key
        self.env = started or make_env(key.tier, **vars(options))
        self.messages = opening_messages(started.episode.instruction if started else self.env.reset(key.seed), self.env)
        self.tokens = Tokens()
        self.truncated = False
        self.turn_limit: int | None = None
        """The tokens that a model may write in one turn."""
        self.request: dict[str, Any] | None = None
        """The settings that an endpoint was sent."""
        self.error: str | None = None
        """An infrastructure error, after which the episode has no score."""
        self.input_tokens = self.output_tokens = 0
        self.stops_with_episode = True
        """False lets it go on until a turn has no call, as TRL's own loop does."""
        self.forgets = False
        """Whether a model is shown only the prompt and what followed the last failed turn."""
        self.opening: list[int] = []
        """The tokens with which a model's next turn must begin. If that turn's call fails, the rollout is cut."""
        self.most_turns: int | None = None
        self.most_repeats: int | None = None
        """Of one turn's calls. A failure is a reason to repeat the calls that worked, so their counts start anew."""
        self.cut = False
        """Whether one of those three has ended it."""
        self.failed_turns: list[int] = []
        self._repeats: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
        """Of the turns that failed, and of the others."""
        self._turns_left = options.budget

    @classmethod
    def of(cls, env: ToolSet, trial: int = 0) -> "Rollout":
        """In the episode that `env` was reset to."""
        return cls(EpisodeKey(env.episode.tier, env.episode.seed, trial), env.episode.options, env)

    def prompted(self, system_prompt: str | None) -> "Rollout":
        if system_prompt:
            self.messages[0] = {"role": "system", "content": system_prompt}
        return self

    @property
    def turns(self) -> list[Message]:
        """The agent's."""
        return [message for message in self.messages if message["role"] == "assistant"]

    @property
    def context(self) -> list[int]:
        """The tokens from which a model writes its next turn."""
        ids, spans = self.tokens.ids, self.tokens.turns
        if not (self.forgets and self.failed_turns):
            return ids + self.opening
        kept = spans[self.failed_turns[-1] + 1 :]
        return ids[: spans[0].start] + (ids[kept[0].start :] if kept else [])

    @property
    def over(self) -> bool:
        ended = self.env.over and self.stops_with_episode
        return ended or self._turns_left == 0 or self.truncated or self.cut or self.error is not None

    def take(self, turn: Message) -> list[Message]:
        """Play one turn of the agent, and return its results. A turn with no call ends the episode."""
        calls = [(call["function"]["name"], call["function"]["arguments"]) for call in turn.get("tool_calls") or ()]
        earlier = len(self.env.history.calls)
        steps = [(name, self._step(name, arguments)) for name, arguments in calls]
        refused = any(status != 200 for _, status in self.env.history.calls[earlier:])
        is_silent = not calls and (bool(unusable_calls([turn])) or not answer_in_words(self.env))
        self._count(calls, failed=refused or is_silent or any(each.malformed for _, each in steps))
        results = [result_message(name, each.text, each.malformed) for name, each in steps]
        self.messages += [turn, *results]
        self._turns_left = self._turns_left - 1 if results else 0
        return results

    def _count(self, calls: list[Any], failed: bool) -> None:
        number, repeats = len(self.turns), self._repeats[failed]
        repeats.update(map(repr, calls))
        loops = self.most_repeats and max(repeats.values(), default=0) >= self.most_repeats
        too_long = loops or number + 1 == self.most_turns
        if failed:
            self.failed_turns.append(number)
            self._repeats[False].clear()
        self.cut = bool((too_long and calls and not self.env.over) or (self.opening and failed))
        self.opening = []

    def follow(self, script: Script, notes: bool = False) -> "Rollout":
        """Let a script play, with its notes if `notes`."""

        def take(note: str, call: Call) -> Step:
            for result in self.take(script_message(call, note if notes else "")):
                return Step(result["content"], self.over, not reached_game(result))
            return Step("", True)

        for _ in script_turns(script, self.env, take):
            pass
        return self

    def fork(self, turns: int, trial: int) -> "Rollout":
        """Another rollout that has taken the first `turns` turns of this one, by replaying them in a new environment.

        `trial` gives it random numbers of its own. Only an episode that `reset` began can be forked.
        """
        taken = self.turns
        if not 0 <= turns < len(taken):
            raise ValueError(f"a rollout of {len(taken)} turns cannot be forked after {turns}")
        fork = Rollout(self.key._replace(trial=trial), self.env.episode.options, restarted(self.env))
        fork.messages, fork.stops_with_episode = self.messages[:2], self.stops_with_episode
        fork.most_repeats = self.most_repeats
        for turn in taken[:turns]:
            fork.take(turn)
        if (own := self.tokens).turns:
            fork.tokens = Tokens(own.ids[: own.turns[turns].start], own.turns[:turns], own.samples[:turns])
        return fork

    def _step(self, name: str, arguments: Any) -> Step:
        return step(self.env, name, arguments)


def oracle_results(tier: str, seed: int, options: Options) -> list[str]:
    """One for each call of the right play."""
    env = make_env(tier, **vars(options))
    env.reset(seed)
    return [result for _, result in run_script(BASELINES["oracle"], env)]


def script_messages(script: Script, env: ToolSet, notes: bool = False) -> list[Message]:
    """A script playing the episode that `env` was reset to, with its notes if `notes`."""
    return Rollout.of(env).follow(script, notes).messages
