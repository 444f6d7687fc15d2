"""Running a local model with transformers. A backend turns prompts into one turn apiece, as token ids."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

import torch
from peft import PeftModel
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, GenerationConfig

from lost_update_env.terminal import say

from .adapters import beyond_plain_lora
from .chat import Chat
from .models import load_base, pick_dtype
from .options import ModelOptions
from .tree.sampler import Sampler
from .tree.support import tree_obstacle
from .turns import InRounds, Sample, TurnEnd, TurnWriter
from .weights import Weights


class Backend(Protocol):
    """Holds one base model, and plays it with one adapter at a time."""

    batch_size: int

    def __init__(self, weights: Sequence[Weights], options: ModelOptions, context: int) -> None:
        """`weights` holds all that it will play, and `context` is the longest episode, in tokens."""

    def using(self, weights: Weights, turn: TurnEnd) -> AbstractContextManager[TurnWriter]: ...

    def close(self) -> None:
        """Give its memory back."""


class TransformersBackend:
    """The prefix-tree sampler, or plain `generate`."""

    batch_size = 16

    def __init__(self, weights: Sequence[Weights], options: ModelOptions, context: int) -> None:
        self._options = options
        self._model: Any = None
        self._fast = options.backend != "generate"
        config = AutoConfig.from_pretrained(weights[0].base)
        if self._fast and (obstacle := "top_p is set" if options.top_p < 1 else tree_obstacle(config)):
            say(f"Using plain generate: {obstacle}.")
            self._fast = False

    @contextmanager
    def using(self, weights: Weights, turn: TurnEnd) -> Iterator[TurnWriter]:
        # The base model is taken out, and put back only if it is sure to be as it was.
        base, self._model = self._model, None
        if base is None:
            device = "cuda" if torch.cuda.is_available() else "cpu"
            base = load_base(weights, pick_dtype(self._options.dtype)).to(device)
        model = PeftModel.from_pretrained(base, weights.adapter) if weights.adapter else base
        temperature, top_p = self._options.temperature or 0.0, self._options.top_p
        try:
            yield _sampler(model, turn, temperature) if self._fast else plain_generate(model, turn, temperature, top_p)
        finally:
            if weights.adapter is None:
                self._model = base
            elif not beyond_plain_lora(weights.adapter):
                self._model = model.unload()

    def close(self) -> None:
        del self._model
        gc.collect()
        torch.cuda.empty_cache()  # vLLM may be next, and runs in a process of its own


def fastest_generate(model: Any, turn: TurnEnd, temperature: float, drafts: bool = True) -> TurnWriter:
    """The sampler, if the model can take it."""
    if tree_obstacle(model.config):
        return plain_generate(model, turn, temperature)
    return _sampler(model, turn, temperature, drafts)


def _sampler(model: Any, turn: TurnEnd, temperature: float, drafts: bool = True) -> TurnWriter:
    # On a GPU a pass takes as long for a few tokens as for a few thousand, so longer drafts pay.
    draft_tokens = 48 if model.device.type == "cuda" else 16
    return Sampler(model, turn.stop_ids, turn.max_tokens, temperature, draft_tokens=draft_tokens if drafts else 0)


def plain_generate(model: Any, turn: TurnEnd, temperature: float, top_p: float = 1.0) -> TurnWriter:
    # Every setting is spelt out, or the model's own generation config would fill it in.
    sampling = {"temperature": temperature, "top_p": top_p, "top_k": 0, "min_p": 0.0} if temperature else {}
    pad = turn.stop_ids[0]
    config = GenerationConfig(
        max_new_tokens=turn.max_tokens,
        do_sample=temperature > 0,
        repetition_penalty=1.0,
        eos_token_id=turn.stop_ids,
        pad_token_id=pad,
        **sampling,
    )

    def generate(prompts: Sequence[list[int]], seeds: Sequence[int]) -> list[Sample]:
        ids = pad_sequence(list(map(torch.tensor, prompts)), True, -1, padding_side="left").to(model.device)
        inputs = {"input_ids": ids.masked_fill(ids < 0, pad), "attention_mask": (ids >= 0).long()}
        torch.manual_seed(seeds[0])
        rows = model.generate(**inputs, generation_config=config)[:, ids.shape[1] :].tolist()
        ends = (next((i + 1 for i, t in enumerate(row) if t in turn.stop_ids), len(row)) for row in rows)
        return [Sample(row[:end]) for row, end in zip(rows, ends, strict=True)]

    return InRounds(generate)


def turn_end(chat: Chat, weights: Weights, max_tokens: int) -> TurnEnd:
    return TurnEnd(chat.stop_ids(generation_config(weights.base)), max_tokens)


def generation_config(base: str) -> Any:
    try:
        return GenerationConfig.from_pretrained(base)
    except OSError:
        return GenerationConfig.from_model_config(AutoConfig.from_pretrained(base))
