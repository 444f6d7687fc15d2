"""The engines that run a local model. Each turns prompts into one turn apiece, as token ids."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from peft import PeftModel
from transformers import AutoConfig, GenerationConfig

from .attention import tree_obstacle
from .errors import BadInput
from .models import load_base, pick_dtype
from .policy import ModelOptions
from .sampler import Sampler
from .shipped import install_hint, installed
from .terminal import say
from .weights import ADAPTER_CONFIG, Weights

Generate = Callable[[Sequence[list[int]], Sequence[int]], list[list[int]]]
"""Takes prompts, and a seed for each."""

VLLM_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)


class Turn(NamedTuple):
    """What ends a turn."""

    stop_ids: list[int]
    max_tokens: int


class TransformersBackend:
    """The prefix-tree sampler, or plain `generate`."""

    batch_size = 16

    def __init__(self, base: str, options: ModelOptions) -> None:
        self._options = options
        self._model = load_base(Weights(base), pick_dtype(options.dtype))
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")
        self._fast = options.backend != "generate"
        obstacle = tree_obstacle(self._model.config) or ("top_p is set" if options.top_p < 1 else None)
        if self._fast and obstacle:
            say(f"Using plain generate: {obstacle}.")
            self._fast = False

    @contextmanager
    def using(self, weights: Weights, turn: Turn) -> Iterator[Generate]:
        model = PeftModel.from_pretrained(self._model, weights.adapter) if weights.adapter else self._model
        try:
            if self._fast:
                yield Sampler(model, turn.stop_ids, turn.max_tokens, self._options.temperature)
            else:
                yield plain_generate(model, turn, self._options.temperature, self._options.top_p)
        finally:
            if weights.adapter:
                self._model = model.unload()


def plain_generate(model: Any, turn: Turn, temperature: float, top_p: float = 1.0) -> Generate:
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

    def generate(prompts: Sequence[list[int]], seeds: Sequence[int]) -> list[list[int]]:
        width = max(map(len, prompts))
        ids = torch.tensor([[pad] * (width - len(prompt)) + prompt for prompt in prompts], device=model.device)
        mask = torch.tensor(
            [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts], device=model.device
        )
        torch.manual_seed(seeds[0])
        rows = model.generate(input_ids=ids, attention_mask=mask, generation_config=config)[:, width:].tolist()
        return [row[: next((i + 1 for i, t in enumerate(row) if t in turn.stop_ids), len(row))] for row in rows]

    return generate


class VllmBackend:
    """vLLM's offline engine. Adapters are served as LoRA requests, so one engine plays them all."""

    batch_size = 1024

    def __init__(self, base: str, options: ModelOptions, adapters: Sequence[Weights], context: int) -> None:
        # Asking torch whether there is a GPU has already made this process unsafe to fork.
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
        from vllm import LLM

        ranks = [json.loads((each.adapter / ADAPTER_CONFIG).read_bytes())["r"] for each in adapters if each.adapter]
        rank = next((allowed for allowed in VLLM_LORA_RANKS if allowed >= max(ranks, default=0)), None)
        if rank is None:
            raise BadInput(f"vLLM serves adapters up to rank {VLLM_LORA_RANKS[-1]}: pass --backend sampler")
        self._options = options
        self._adapters_served = 0
        self._llm = LLM(
            model=base,
            dtype=options.dtype,
            max_model_len=context,
            enable_prefix_caching=True,
            generation_config="vllm",
            **({"enable_lora": True, "max_lora_rank": rank} if ranks else {}),
        )

    @contextmanager
    def using(self, weights: Weights, turn: Turn) -> Iterator[Generate]:
        from vllm import SamplingParams
        from vllm.lora.request import LoRARequest

        adapter = None
        if weights.adapter:
            self._adapters_served += 1
            adapter = LoRARequest(f"adapter-{self._adapters_served}", self._adapters_served, str(weights.adapter))

        def generate(prompts: Sequence[list[int]], seeds: Sequence[int]) -> list[list[int]]:
            shared = {"temperature": self._options.temperature, "top_p": self._options.top_p, "detokenize": False}
            outputs = self._llm.generate(
                [{"prompt_token_ids": prompt} for prompt in prompts],
                [
                    SamplingParams(seed=s, max_tokens=turn.max_tokens, stop_token_ids=turn.stop_ids, **shared)
                    for s in seeds
                ],
                lora_request=adapter,
                use_tqdm=False,
            )
            return [list(output.outputs[0].token_ids) for output in outputs]

        yield generate


def wants_vllm(backend: str) -> bool:
    if backend == "vllm" and not installed("vllm"):
        raise BadInput(f"--backend vllm needs vLLM, which is not installed: {install_hint('vllm')}")
    return backend == "vllm" or (backend == "auto" and torch.cuda.is_available() and installed("vllm"))


def generation_config(base: str) -> Any:
    try:
        return GenerationConfig.from_pretrained(base)
    except OSError:
        return GenerationConfig.from_model_config(AutoConfig.from_pretrained(base))
