"""Colocated vLLM that keeps the adapter apart from the base weights.

TRL would merge the two after each step. In bfloat16 that rounds away most of a small LoRA delta, so the first
rollouts would come from the base model (see docs/performance.md). Each step's adapter is a LoRA request here.
"""

import os
import socket
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from trl.generation import vllm_generation

from lost_update_env.terminal import say
from lost_update_runtime.models import dtype_name
from lost_update_runtime.turns import TurnEnd
from lost_update_runtime.vllm_backend import VllmWriter, adapter_obstacle, engine_settings, lora_rank
from lost_update_runtime.weights import Weights

from ..lora import gathered


class ColocatedVllm:
    """Build the trainer inside `starting`, and then call `attach`."""

    def __init__(self, model: Any, args: Any) -> None:
        self._model = model
        self._folder = TemporaryDirectory(prefix="lost-update-adapter-")
        base = model.get_base_model().name_or_path
        adapter, dtype = self._save_adapter(), dtype_name(model.get_input_embeddings().weight.dtype)
        obstacle = adapter_obstacle(Weights(base, adapter), dtype)
        if args.vllm_enable_sleep_mode:
            obstacle = "sleep mode drops the base weights after every step's rollouts"
        if obstacle and dtype != "float32" and args.process_index == 0:
            say(f"Merging the adapter for vLLM, which rounds its first steps away: {obstacle}.")
        self._keeps_apart = obstacle is None
        self._settings = engine_settings(base, dtype, lora_rank(adapter) if self._keeps_apart else None)

    def starting(self) -> AbstractContextManager[Any]:
        """TRL passes no arguments of ours to the engine, not even the dtype."""
        with socket.create_server(("127.0.0.1", 0)) as probe:  # runs that start together would all take TRL's 29500
            os.environ.setdefault("MASTER_PORT", str(probe.getsockname()[1]))
        return patch.object(vllm_generation, "LLM", partial(vllm_generation.LLM, **self._settings))

    def attach(self, generation: Any, turn: TurnEnd) -> VllmWriter:
        """`generation` is the trainer's `VLLMGeneration`."""
        # With a seed for each request, vLLM would draw their random numbers one by one.
        writer = VllmWriter(generation.llm, turn, temperature=generation.temperature, logprobs=0, seed=None)
        if self._keeps_apart:
            generation.sync_weights = partial(self._send_adapter, generation.llm, writer)
        return writer

    def _send_adapter(self, llm: Any, writer: VllmWriter) -> None:
        writer.use(self._save_adapter())
        llm.generate = partial(type(llm).generate, llm, lora_request=writer.adapter)  # for TRL's own generation
        llm.reset_prefix_cache()

    def _save_adapter(self) -> Path:
        with gathered(self._model):
            self._model.save_pretrained(self._folder.name, selected_adapters=["default"], save_embedding_layers=False)
        return Path(self._folder.name)


def end_process_groups() -> None:
    """vLLM would do this at exit, and fail there once the trainer's group has gone, which takes the others with it."""
    from vllm.distributed.parallel_state import destroy_distributed_environment, destroy_model_parallel

    destroy_model_parallel()
    destroy_distributed_environment()
