"""vLLM's offline engine, for evaluation. Colocated training starts its engine with the same settings."""

import multiprocessing
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from lost_update_env.errors import BadInput

from .adapters import acts_on_prompt, beyond_plain_lora, is_multimodal, model_class
from .options import ModelOptions
from .turns import Request, Sample, TurnEnd, TurnWriter
from .weights import Weights, adapter_config

LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
"""The values that `max_lora_rank` may take."""
LARGEST_SHARE = 0.92
"""vLLM's own default."""
HEADROOM = 2 * 2**30
"""For the engine's CUDA context, which it makes before it looks at what is free."""


def engine_settings(base: str, dtype: str, lora_rank: int | None) -> dict[str, Any]:
    """Arguments for `vllm.LLM`. This also sets the variables that vLLM reads as it starts."""
    # The warm-up would compile FlashInfer's sampler, which needs nvcc and ninja, and which our requests never use.
    os.environ.setdefault("VLLM_USE_FLASHINFER_SAMPLER", "0")
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    # From Hopper on, Qwen3.5's linear attention would take a FlashInfer kernel too.
    settings: dict[str, Any] = {"dtype": dtype, "generation_config": "vllm", "gdn_prefill_backend": "triton"}
    if torch.cuda.is_available() and torch.cuda.get_device_capability()[0] == 10:  # on a B200, so would all attention
        settings["attention_backend"] = "TRITON_ATTN"
    if is_multimodal(base):
        settings["language_model_only"] = True
    if lora_rank:
        settings |= {"enable_lora": True, "max_lora_rank": max_lora_rank(lora_rank)}
    return settings


def max_lora_rank(rank: int) -> int:
    return min(allowed for allowed in LORA_RANKS if allowed >= rank)


def lora_rank(adapter: Path) -> int:
    """The highest of any layer."""
    config = adapter_config(adapter)
    return int(max([config["r"], *(config.get("rank_pattern") or {}).values()]))


def naming_obstacle(weights: Weights) -> str | None:
    """Why vLLM would not know the adapter's layers, even once it is merged."""
    if is_multimodal(weights.base) and model_class(weights.base, weights.adapter) is AutoModelForCausalLM:
        return "it names its layers `model.layers`, and vLLM knows them as `model.language_model.layers`"
    return None


def adapter_obstacle(weights: Weights, dtype: str) -> str | None:
    """Why vLLM would refuse this adapter, or would silently leave out a part of it."""
    if weights.adapter is None:
        return None
    if obstacle := acts_on_prompt(weights.adapter) or beyond_plain_lora(weights.adapter) or naming_obstacle(weights):
        return obstacle
    if lora_rank(weights.adapter) > LORA_RANKS[-1]:
        return f"its rank is above {LORA_RANKS[-1]}"
    if dtype == "float32" and torch.cuda.is_available():
        return "on a GPU, vLLM's LoRA kernels take no float32"
    return None


def free_share(gpus: int) -> float:
    """vLLM takes a share of a whole card, and does not start unless that much is free on each."""
    if gpus > torch.cuda.device_count():
        raise BadInput(f"--tensor-parallel-size is {gpus}, but only {torch.cuda.device_count()} GPUs are visible")
    free, total = min(map(torch.cuda.mem_get_info, range(gpus)), key=lambda memory: memory[0] / memory[1])
    if free < 2 * HEADROOM:
        raise BadInput(f"only {free / 2**30:.1f} GiB of the GPU is free: pick another with CUDA_VISIBLE_DEVICES")
    return min(LARGEST_SHARE, (free - HEADROOM) / total)


class VllmWriter(TurnWriter):
    """Steps the engine itself, since `LLM.generate` would wait for the longest turn."""

    _ids = count(1)

    def __init__(self, llm: Any, turn: TurnEnd, **sampling: Any) -> None:
        self._engine = llm.llm_engine
        self._sampling = sampling | {"max_tokens": turn.max_tokens, "stop_token_ids": turn.stop_ids}
        self._keys: dict[str, Hashable] = {}
        self.adapter: Any = None

    def use(self, adapter: Path) -> None:
        """vLLM reads the folder again only for an id that it has not seen."""
        from vllm.lora.request import LoRARequest

        self.adapter = LoRARequest(f"adapter-{(number := next(self._ids))}", number, str(adapter))

    def advance(self, requests: Mapping[Hashable, Request]) -> dict[Any, Sample]:
        from vllm.inputs import tokens_input
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        for key, (prompt, seed) in requests.items():
            self._keys[name := f"turn-{next(self._ids)}"] = key
            given = {"seed": seed} | self._sampling
            settings = SamplingParams(detokenize=False, output_kind=RequestOutputKind.FINAL_ONLY, **given)
            self._engine.add_request(name, tokens_input(prompt), settings, lora_request=self.adapter)
        samples: dict[Any, Sample] = {}
        while self._keys and not samples:
            for output in (each for each in self._engine.step() if each.finished):
                [turn] = output.outputs
                pairs = zip(turn.token_ids, turn.logprobs or (), strict=False)
                logprobs = [options[token].logprob for token, options in pairs]
                samples[self._keys.pop(output.request_id)] = Sample(list(turn.token_ids), logprobs or None)
        return samples

    def abort(self) -> None:
        """Drop the turns that are still being written."""
        if self._keys:
            self._engine.abort_request(list(self._keys))


class VllmBackend:
    """Adapters are served as LoRA requests, so one engine plays them all."""

    batch_size = 1024

    def __init__(self, weights: Sequence[Weights], options: ModelOptions, context: int) -> None:
        # Asking torch whether there is a GPU has already made this process unsafe to fork.
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
        rank = max((lora_rank(each.adapter) for each in weights if each.adapter), default=None)
        settings = engine_settings(weights[0].base, options.dtype, rank)
        if options.gpu_memory_utilization or torch.cuda.is_available():
            share = options.gpu_memory_utilization or free_share(options.tensor_parallel_size)
            settings["gpu_memory_utilization"] = share
        from vllm import LLM

        self._options = options
        others = set(multiprocessing.active_children())
        self._llm = LLM(
            model=weights[0].base,
            max_model_len=context,
            enable_prefix_caching=True,
            tensor_parallel_size=options.tensor_parallel_size,
            **settings,
        )
        self._processes = set(multiprocessing.active_children()) - others

    @contextmanager
    def using(self, weights: Weights, turn: TurnEnd) -> Iterator[TurnWriter]:
        writer = VllmWriter(self._llm, turn, temperature=self._options.temperature or 0.0, top_p=self._options.top_p)
        if weights.adapter:
            writer.use(weights.adapter)
        try:
            yield writer
        finally:
            writer.abort()

    def close(self) -> None:
        """Ends the engine's process. Dropping the last reference would leave that to the garbage collector."""
        self._llm.llm_engine.engine_core.shutdown()
        # vLLM kills an engine that is slow to stop, and does not wait. The next engine needs its memory.
        for process in self._processes:
            process.join()
