"""A model on this machine as a policy."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from threading import Lock
from typing import NamedTuple

import torch

from lost_update_env import TIERS, Options
from lost_update_env.core.registry import in_order
from lost_update_env.errors import BadInput
from lost_update_env.terminal import say
from lost_update_runtime import loop
from lost_update_runtime.adapters import acts_on_prompt, check_adapter, model_class
from lost_update_runtime.backends import Backend, turn_end
from lost_update_runtime.chat import Chat, Lengths, longest
from lost_update_runtime.cpu import keep_freed_memory
from lost_update_runtime.gpu import unusable_gpu
from lost_update_runtime.models import context_length, dtype_name, load_chat, pick_dtype, setup_digest
from lost_update_runtime.options import BACKENDS, THINKING_TEMPERATURE, ModelOptions
from lost_update_runtime.rollout import Rollout
from lost_update_runtime.vllm_backend import adapter_obstacle
from lost_update_runtime.weights import Weights

from ..policy import Policy
from ..software import install_hint, installed
from .loaded import KEPT, Loaded

OUTSIDE_SCHEMA_TOKENS = 16_000
"""Room for the tools of a third party's server."""
_LOADING = Lock()
"""`from_pretrained` patches classes for the whole process, and the arena's models load in threads."""


class Load(NamedTuple):
    """Policies that agree on all of this share one loaded model."""

    base: str
    backend: str
    model_class: type


class LocalModels:
    """Makes the local policies of one evaluation. Those that follow each other on one base model load it once."""

    def __init__(
        self, all_weights: Iterable[Weights], options: ModelOptions, game: Options, tiers: Iterable[str] = ()
    ) -> None:
        self._game = game
        self._tiers = in_order([*TIERS, *tiers])
        self._chats = {weights: load_chat(weights, options.thinking) for weights in all_weights}
        if options.temperature is None and any(chat.thinking for chat in self._chats.values()):
            say(f"A model that thinks is playing, so the temperature is {THINKING_TEMPERATURE}.")
            options = replace(options, temperature=THINKING_TEMPERATURE)
        self.options = replace(options, dtype=dtype_name(pick_dtype(options.dtype)))
        """With nothing left to a default that depends on the models or the machine."""
        if fault := unusable_gpu():
            say(f"Running on the CPU: {fault}.")
        self._loads: dict[Weights, Load] = {}
        for weights in self._chats:
            check_adapter(weights)
            backend = choose_backend(weights, self.options)
            self._loads[weights] = Load(weights.base, backend, model_class(weights.base, weights.adapter))
        self._kept = KEPT.get()
        self._loaded = self._kept or Loaded()

    def policy(self, name: str, weights: Weights) -> Policy:
        chat = self._chats[weights]
        lengths = cache(lambda tier: _room_to_write(chat, self._game, tier))
        own_prompt = len(chat.text_ids(self.options.system_prompt or ""))
        if own_prompt and own_prompt + lengths("T3").prompt + lengths("T3").completion > context_length(weights):
            raise BadInput(
                f"a system prompt of {own_prompt:,} tokens leaves no room for an episode in {name}'s context"
            )

        def room(oracle: Lengths) -> int:
            return self.options.max_turn_tokens or chat.turn_limit(oracle) + self.options.extra_turn_tokens

        def play(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
            oracle = longest(map(lengths, self._tiers))
            max_tokens = room(oracle)
            # An episode must not get more room because a wordier scenario is played beside it.
            limits = {tier: room(longest(map(lengths, (*TIERS, tier)))) for tier in self._tiers}
            turn = turn_end(chat, weights, max_tokens)
            needed = oracle.prompt + own_prompt + self._game.budget * (max_tokens + 2 * oracle.turn)
            needed += OUTSIDE_SCHEMA_TOKENS if self._game.tool_server else 0
            context = min(needed, context_length(weights))
            with ExitStack() as stack:
                with _LOADING:
                    backend = self._backend(self._loads[weights], context)
                    writer = stack.enter_context(backend.using(weights, turn))
                batch_size = self.options.batch_size or backend.batch_size
                space = loop.Room(turn, context, shorter_turns=limits)
                yield from loop.play(rollouts, chat, writer, space, batch_size, self.options.sampling_seed)

        sampling = self.options.sampling(thinking=chat.thinking, dtype=self.options.dtype)
        kind = self._loads[weights].backend
        packages = ("torch", "transformers", "vllm" if kind == "vllm" else "peft")
        return Policy(
            name,
            play,
            weights.digest(),
            sampling,
            batched=True,
            backend=kind,
            setup=setup_digest(weights, chat),
            packages=packages,
            adapter=weights.adapter,
            folder=weights.adapter or Path(weights.base),
            system_prompt=self.options.system_prompt,
            unload=self.unload,
        )

    def unload(self) -> None:
        if not self._kept:
            self._loaded.close()

    def _backend(self, load: Load, context: int) -> Backend:
        loaded = self._loaded
        has_room = context <= loaded.context or load.backend != "vllm"  # only vLLM fixes its context
        if loaded.backend and loaded.key == load and has_room:
            return loaded.backend
        loaded.close()
        keep_freed_memory()
        served = [weights for weights, its_load in self._loads.items() if its_load == load]
        backend: Backend = resolve_name(BACKENDS[load.backend])(
            served, replace(self.options, backend=load.backend), context
        )
        loaded.backend, loaded.key, loaded.context = backend, load, context
        return backend


def _room_to_write(chat: Chat, game: Options, tier: str) -> Lengths:
    """The oracle of the edit style writes a few lines. A model must also have the room to write the whole file."""
    games = [game, replace(game, dialect="default", dialect_definition=None)] if game.style == "edit" else [game]
    return longest(chat.oracle_lengths(each, [tier]) for each in games)


def choose_backend(weights: Weights, options: ModelOptions) -> str:
    """`auto` is vLLM where it is installed, has a GPU and can serve these weights."""
    if options.backend == "vllm":
        if not installed("vllm"):
            raise BadInput(f"--backend vllm needs vLLM, which is not installed: {install_hint('vllm')}")
        if obstacle := adapter_obstacle(weights, options.dtype):
            raise BadInput(f"vLLM cannot serve {weights.adapter}: {obstacle}. Pass --backend sampler")
    backend = options.backend
    if backend == "auto":
        backend = "vllm" if torch.cuda.is_available() and installed("vllm") else "sampler"
        if backend == "vllm" and (obstacle := adapter_obstacle(weights, options.dtype)):
            say(f"Playing {weights.adapter} without vLLM: {obstacle}.")
            backend = "sampler"
    if backend == "sampler" and (obstacle := acts_on_prompt(weights.adapter)):
        say(f"Playing {weights.adapter} with plain generate: {obstacle}.")
        backend = "generate"
    if backend != "vllm" and options.tensor_parallel_size > 1:
        raise BadInput(f"--tensor-parallel-size needs vLLM, and the backend is {backend}")
    return backend
