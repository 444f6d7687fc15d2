"""Estimates of each Qwen3 recipe's GPU memory, by arithmetic. docs/gpu.md explains the terms."""

from typing import NamedTuple

from lost_update_eval.report.tables import Table, as_markdown
from lost_update_eval.runtime.chat import EPISODE_THINKING_TOKENS
from lost_update_eval.runtime.tree.logprobs import GPU_LOGITS
from lost_update_train.settings.config import load_config, recipe_names

GIB = 2**30
CARD, GPUS_FOR_ZERO = 80 * GIB, 8
VOCABULARY, HEAD_WIDTH, KEY_HEADS = 151_936, 128, 8
EPISODE_TOKENS = 6800
"""The prompt and `max_completion_length` for the broad mix, counted with SmolLM2's tokenizer."""
OVERHEAD = 3 * GIB
"""A guess at what no tensor accounts for: CUDA's context and graphs, and the allocator's slack."""


class Shape(NamedTuple):
    layers: int
    width: int
    inner: int
    heads: int
    embeddings: int
    """2 where the head has weights of its own."""

    def linears(self) -> list[tuple[int, int]]:
        queries, keys = self.heads * HEAD_WIDTH, KEY_HEADS * HEAD_WIDTH
        return [(self.width, other) for other in (queries, queries, keys, keys, *[self.inner] * 3)] * self.layers


SHAPES = {
    "Qwen/Qwen3-0.6B": Shape(28, 1024, 3072, 16, 1),
    "Qwen/Qwen3-1.7B": Shape(28, 2048, 6144, 16, 1),
    "Qwen/Qwen3-4B": Shape(36, 2560, 9728, 32, 1),
    "Qwen/Qwen3-8B": Shape(36, 4096, 12288, 32, 2),
}


def estimate(name: str) -> list[str]:
    config = load_config(name)
    recipe, grpo = config.recipe, config.grpo
    shape, rollouts = SHAPES[recipe.model_name_or_path], grpo["per_device_train_batch_size"]
    episode = EPISODE_TOKENS + EPISODE_THINKING_TOKENS * recipe.thinking
    weights = 2 * (sum(a * b for a, b in shape.linears()) + shape.embeddings * VOCABULARY * shape.width)
    adapter = 16 * recipe.lora_r * sum(map(sum, shape.linears()))

    zero = name.endswith("-zero")
    tokens = rollouts * episode if zero else recipe.token_budget or 0
    layer_inputs = 2 * shape.layers * shape.width
    one_layer = 2 * 3 * sum(map(sum, shape.linears())) // shape.layers
    gathered_keys = 0 if zero else rollouts * episode * 2 * 2 * shape.heads * HEAD_WIDTH
    update = tokens * (layer_inputs + one_layer) + gathered_keys + 3 * 4 * GPU_LOGITS
    held = (weights + adapter) // (GPUS_FOR_ZERO if zero else 1)
    if zero:
        update = max(update, weights)  # TRL gathers the whole model to send it to vLLM

    colocated = grpo["vllm_mode"] == "colocate"
    vllm = CARD * (grpo["vllm_gpu_memory_utilization"] if colocated else 0.9)
    cache = (vllm - weights - OVERHEAD) / (2 * 2 * shape.layers * KEY_HEADS * HEAD_WIDTH)
    total = held + update + OVERHEAD + vllm * colocated
    cells = [f"{held / GIB:.1f}", f"{update / GIB:.0f}", f"{vllm / GIB:.0f}" if colocated else "own GPU"]
    return [name, *cells, f"{total / GIB:.0f}", f"{cache / episode:.0f}"]


def table() -> str:
    header = ["Recipe", "Model and adapter", "Update", "vLLM", "Total", "Longest episodes in vLLM's cache"]
    return as_markdown(Table("", header, [estimate(name) for name in recipe_names() if name.startswith("qwen3-")]))


if __name__ == "__main__":
    print(table())
