"""A model on this machine as a policy."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cache
from hashlib import blake2s
from itertools import islice
from threading import Lock

from lost_update_env import TIERS, Options
from lost_update_env.core.registry import in_order

from .backends import Generate, TransformersBackend, Turn, VllmBackend, generation_config, wants_vllm
from .chat import Chat, Lengths
from .cpu import keep_freed_memory
from .models import context_length, load_chat, pick_dtype
from .policy import ModelOptions, Policy
from .rollout import Rollout
from .weights import Weights

_LOADING = Lock()
"""`from_pretrained` patches classes for the whole process, and the arena's models load in threads."""


class LocalModels:
    """Makes the local policies of one evaluation. Those that follow each other on one base model load it once."""

    def __init__(self, options: ModelOptions, game: Options, tiers: Iterable[str] = ()) -> None:
        self._options = options
        self._game = game
        self._tiers = in_order([*TIERS, *tiers])
        self._vllm = wants_vllm(options.backend)
        self._weights: list[Weights] = []
        self._loaded: tuple[str, TransformersBackend | VllmBackend] | None = None

    def policy(self, name: str, weights: Weights) -> Policy:
        self._weights.append(weights)
        digest, chat = weights.digest(), load_chat(weights, self._options.thinking)

        lengths = cache(lambda tier: chat.oracle_lengths(self._game, [tier]))

        def longest_on(*tiers: str) -> Lengths:
            return Lengths(*map(max, zip(*map(lengths, tiers), strict=True)))

        def room(oracle: Lengths) -> int:
            return self._options.max_turn_tokens or chat.turn_limit(oracle) + self._options.extra_turn_tokens

        def play(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
            oracle = longest_on(*self._tiers)
            max_tokens = room(oracle)
            # An episode must not get more room because a wordier scenario is played beside it.
            limits = {tier: room(longest_on(*TIERS, tier)) for tier in self._tiers}
            turn = Turn(chat.stop_ids(generation_config(weights.base)), max_tokens)
            longest = oracle.prompt + self._game.budget * (max_tokens + 2 * oracle.turn)
            context = min(longest, context_length(weights))
            with ExitStack() as stack:
                with _LOADING:
                    backend = self._backend(weights.base, context)
                    generate = stack.enter_context(backend.using(weights, turn))
                batch_size = self._options.batch_size or backend.batch_size
                yield from play_in_batches(
                    rollouts, chat, generate, turn, context, batch_size, self._options.sampling_seed, limits
                )

        dtype = str(pick_dtype(self._options.dtype)).removeprefix("torch.")
        return Policy(name, play, digest, self._options.sampling(thinking=chat.thinking, dtype=dtype), batched=True)

    def _backend(self, base: str, context: int) -> TransformersBackend | VllmBackend:
        key = f"{base} {context}" if self._vllm else base
        if self._loaded is None or self._loaded[0] != key:
            self._loaded = None  # frees the last model before the next one loads
            keep_freed_memory()
            adapters = [weights for weights in self._weights if weights.base == base]
            if self._vllm:
                self._loaded = key, VllmBackend(base, self._options, adapters, context)
            else:
                self._loaded = key, TransformersBackend(base, self._options)
        return self._loaded[1]


def play_in_batches(
    rollouts: Iterable[Rollout],
    chat: Chat,
    generate: Generate,
    turn: Turn,
    context: int,
    batch_size: int,
    seed: int = 0,
    limits: Mapping[str, int] | None = None,
) -> Iterator[Rollout]:
    """All live episodes take a turn together, and a new one takes the place of each that ends.

    `limits` gives some tiers a shorter turn than `turn` allows.
    """
    waiting = iter(rollouts)
    live: dict[Rollout, list[int]] = {}
    while True:
        live |= {new: chat.prompt_ids(new.messages, new.env) for new in islice(waiting, batch_size - len(live))}
        if not live:
            return
        for rollout, ids in list(live.items()):
            rollout.truncated |= not rollout.over and len(ids) >= context
            if rollout.over:
                del live[rollout]
                yield rollout
        if not live:
            continue
        turns = generate(list(live.values()), [_turn_seed(seed, rollout) for rollout in live])
        for (rollout, ids), whole in zip(list(live.items()), turns, strict=True):
            written = whole[: (limits or {}).get(rollout.task.tier)]
            rollout.input_tokens += len(ids)
            rollout.output_tokens += len(written)
            results = rollout.take(chat.parse(written, ids, rollout.env))
            rollout.truncated = not results and written[-1] not in turn.stop_ids
            if not rollout.over:
                live[rollout] = ids + written + chat.result_ids(results)


def _turn_seed(seed: int, rollout: Rollout) -> int:
    """The same for every policy and every batch, so that a comparison is paired in its luck as well."""
    key = f"{seed} {tuple(rollout.task)} {len(rollout.messages)}"
    return int.from_bytes(blake2s(key.encode(), digest_size=7).digest())
