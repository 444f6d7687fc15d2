"""Turning a conversation into token ids, and a model's turn back into a message, as GRPOTrainer does.

Ids are joined turn by turn. Rendering the whole history again would give other tokens than the model was trained on.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

from trl.chat_template_utils import get_chat_template_end_of_turn_token_id, parse_response

from lost_update_env import BASELINES, SPLITS, TASKS, Options, Script, SharedDocument, ToolSet
from lost_update_env.generate.own_files.library import read_library
from lost_update_env.mixes import GameMix

from .markup import Markup, unmasked
from .messages import Message, call_message, checked, result_message, tool_schemas, without_call
from .rollout import oracle_results, script_messages
from .tree.attention import common_length

THINKING_TOKENS = 1024
"""Room in each turn for a model that thinks first."""
EPISODE_THINKING_TOKENS = 8 * THINKING_TOKENS

_REMEMBERED_NAMES = 4096
"""A model can make up tool names without end."""
_LEAD_IN = [{"role": "user", "content": "dummy"}]
_AFTER_RESULT = [*_LEAD_IN, call_message("dummy", {}), result_message("dummy", "dummy")]
_JSON_ARGUMENTS = re.compile(r'("arguments":|"parameters":)')
_THOUGHT = re.compile(r"\s*<think>(.*?)</think>(.*)", re.DOTALL)
_NOT_ASCII = re.compile(r"[^\0-\x7f]")


class Transcript(NamedTuple):
    ids: list[int]
    turns: list[range]
    """Where the model's own tokens are."""


class Lengths(NamedTuple):
    prompt: int
    turn: int
    completion: int


def longest(lengths: Iterable[Lengths]) -> Lengths:
    return Lengths(*map(max, zip(*lengths, strict=True)))


class Chat:
    def __init__(self, tokenizer: Any, thinking: bool = False) -> None:
        self.tokenizer = tokenizer
        self._markup = Markup(tokenizer)
        self._lead_in_lengths: dict[str, int] = {}
        self.template_kwargs = {"enable_thinking": thinking}
        # Some templates, such as Qwen3-Thinking-2507's, open a thought whatever they are asked.
        self.thinking = thinking or self._text(_LEAD_IN, add_generation_prompt=True).rstrip().endswith("<think>")
        # Gemma's puts a turn's text after its call, where a note would come too late, and Llama's leaves it out.
        noted = self._text([*_LEAD_IN, call_message("a_tool", {}) | {"content": "a_note"}])
        self._takes_notes = "a_note" in noted.partition("a_tool")[0]

    def stop_ids(self, generation_config: Any) -> list[int]:
        """Every token that ends a turn."""
        declared = generation_config.eos_token_id
        ids = [self.tokenizer.eos_token_id, get_chat_template_end_of_turn_token_id(self.tokenizer)]
        return sorted({*ids, *(declared if isinstance(declared, list) else [declared])} - {None})

    def prompt_ids(self, messages: list[Message], env: ToolSet) -> list[int]:
        return self._ids(messages, add_generation_prompt=True, tools=tool_schemas(env))

    def question_ids(self, text: str) -> list[int]:
        """The prompt of an ordinary chat, with no tools."""
        return self._ids([{"role": "user", "content": text}], add_generation_prompt=True)

    def text_ids(self, text: str) -> list[int]:
        """With no template, and no control token."""
        return self._markup.encode(self._markup.masked(text))

    def result_ids(self, results: list[Message]) -> list[int]:
        """What stands between the end of one model turn and the start of the next."""
        lead_in = [*_LEAD_IN, call_message(name := results[0]["name"], {})]
        start = self._lead_in_lengths.get(name) or len(self._through_stop(lead_in))
        if len(self._lead_in_lengths) < _REMEMBERED_NAMES:
            self._lead_in_lengths[name] = start
        ids = self._ids(lead_in + results, add_generation_prompt=True)[start:]
        return ids[1:] if ids[0] == self.tokenizer.eos_token_id else ids

    def parse(self, ids: list[int], prefix: list[int], env: ToolSet) -> Message:
        """A turn with a call that could not be logged or tokenized comes back as text alone."""
        written, tools = self.tokenizer.decode(ids), tool_schemas(env)
        if (masked := self._markup.masked_turn(ids, written)) != written:
            # If that leaves no call, the model may have spelt the markup of its own call with ordinary tokens.
            with suppress(ValueError, TypeError, RecursionError):
                message = checked(unmasked(parse_response(self.tokenizer, masked, prefix=prefix, tools=tools)))
                if message.get("tool_calls"):
                    return message
        try:
            message = checked(parse_response(self.tokenizer, ids, prefix=prefix, tools=tools))
        except (ValueError, TypeError, RecursionError):
            message = {"content": self.tokenizer.decode(ids, skip_special_tokens=True)}
        return message if message.get("tool_calls") else message | without_call(message["content"], written)

    def turn_ids(self, message: Message, after_result: bool = False) -> list[int]:
        """The tokens that a model would write to send this message."""
        if message.get("tool_calls") and not self._takes_notes:
            message = message | {"content": ""}
        masked = self._markup.masked(message)
        # A teacher's thought, which its server left in the text.
        if thought := _THOUGHT.fullmatch(message.get("content") or ""):
            masked["content"] = "<think>{}</think>{}".format(*self._markup.masked(thought.groups()))
        text = self._turn_text(_AFTER_RESULT if after_result else _LEAD_IN, masked)
        if _JSON_ARGUMENTS.search(text):  # in which a model can copy the escapes that a result has
            note, key, rest = _JSON_ARGUMENTS.split(text, maxsplit=1)
            text = note + key + _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], rest)
        return self._markup.encode(text)

    def call_opening(self, name: str, after_result: bool) -> list[int]:
        """The tokens of a turn that calls this tool, up to the first after its name."""
        own, other = (self.turn_ids(call_message(each, {"a": "b"}), after_result) for each in (name, f"{name}_z9"))
        shared_end = common_length(own[::-1], other[::-1])
        return own[: len(own) - shared_end + 1]

    def check_round_trip(self) -> None:
        """Raises ValueError unless a call that the template renders is parsed back as the same call."""
        sent = call_message("write", {"uri": "doc://a", "content": '{"a": [1, "b"]}'})
        env = SharedDocument()
        received = self.parse(self.turn_ids(sent), self.prompt_ids(_LEAD_IN, env), env)
        if [call["function"] for call in received.get("tool_calls") or ()] != [sent["tool_calls"][0]["function"]]:
            raise ValueError("a call that it renders is not parsed back as that call")

    def transcript(self, script: Script, env: ToolSet, notes: bool = False) -> Transcript:
        """The tokens of a script playing the episode that `env` was reset to, with its notes if `notes`."""
        return self.tokenized(script_messages(script, env, notes), env)

    def tokenized(self, messages: list[Message], env: ToolSet) -> Transcript:
        """Up to the end of the agent's last turn."""
        ids = self.prompt_ids(messages[:2], env)
        turns: list[range] = []
        pending: list[Message] = []
        for message in messages[2:]:
            if message["role"] == "tool":
                pending.append(message)
                continue
            ids += self.result_ids(pending) if pending else []
            turn = self.turn_ids(message, after_result=bool(pending))
            turns.append(range(len(ids), len(ids) + len(turn)))
            ids += turn
            pending = []
        return Transcript(ids, turns)

    def oracle_lengths(self, game: Options | GameMix, tiers: Iterable[str]) -> Lengths:
        """The oracle's longest prompt, turn and completion.

        It tokenizes the three wordiest of 300 episodes for each of T0 to T3, and of 40 for a scenario.
        A user's own documents vary more than drawn ones, so there it takes the longest of each split.
        """
        mix = game if isinstance(game, GameMix) else GameMix(**vars(game))
        seeds = list(read_library(mix.usual).seeds_of_longest(30) if mix.usual.documents else SPLITS["train"][:300])

        def characters(tier: str, seed: int) -> int:
            return _oracle_characters(tier, seed, mix.options(seed))

        lengths = []
        for tier in tiers:
            candidates = seeds if TASKS[tier].takes_variations else seeds[:40]
            for seed in sorted(candidates, key=partial(characters, tier))[-3:]:
                ids, turns = self.transcript(BASELINES["oracle"], mix.started(tier, seed), notes=True)
                lengths.append(Lengths(turns[0].start, max(map(len, turns)), len(ids) - turns[0].start))
        return longest(lengths)

    def turn_limit(self, oracle: Lengths) -> int:
        """Room for any sensible call. A model that rambles past it would slow every step."""
        return oracle.turn * 3 // 2 + THINKING_TOKENS * self.thinking

    def _turn_text(self, history: list[Message], message: Message) -> str:
        """Cut as text: the prompt's last token can merge with the turn's first, as "\\n" does after "<think>"."""
        prompt = self._text(history, add_generation_prompt=True)
        # After a result, Gemma's template opens a thought, and renders one only if it is not empty.
        for turn in (message, message | {"reasoning_content": " "}):
            if (whole := self._text([*history, turn])).startswith(prompt):
                return whole.removeprefix(prompt).rstrip()
        raise ValueError("it opens a turn in another way than it renders one")

    def _text(self, messages: list[Message], **options: Any) -> str:
        return str(self.tokenizer.apply_chat_template(messages, tokenize=False, **options, **self.template_kwargs))

    def _ids(self, messages: list[Message], **options: Any) -> list[int]:
        """Every control token is the template's, whatever the messages and the tools hold."""
        return self._markup.encode(self._text(self._markup.masked(messages), **self._markup.masked(options)))

    def _through_stop(self, messages: list[Message]) -> list[int]:
        """Without the white space that a template puts after the token on which the model stops."""
        ids = self._ids(messages)
        while not self.tokenizer.decode(ids[-1:]).strip():
            ids.pop()
        return ids


@lru_cache(maxsize=1 << 16)
def _oracle_characters(tier: str, seed: int, options: Options) -> int:
    """The same for every model, so several in one command share it."""
    return sum(map(len, oracle_results(tier, seed, options)))
