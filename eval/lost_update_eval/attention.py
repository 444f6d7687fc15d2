"""Attention over a prefix tree, shared by the sampler and the update.

The new tokens of many sequences lie in one row. Each run of them attends to its own path through the tree, so a shared
prefix is computed once and no mask grows with the square of the row.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

IMPLEMENTATION = "prefix_tree"
ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")
CPU_TILE = 192
"""Queries per matmul on a CPU. Shorter tiles skip more of the masked triangle, and their scores stay in the cache."""


class Run(NamedTuple):
    """`length` new tokens that end `path`. The path lists the places of all the sequence's keys, from its start."""

    length: int
    path: Sequence[int]


class Layout:
    """Passed to the model as `layout=`. Places index the row itself, or each layer of `pool`."""

    def __init__(self, runs: Sequence[Run], device: torch.device, pool: Sequence[Tensor] | None = None) -> None:
        if device.type == "cpu":
            runs = [tile for run in runs for tile in _tiles(run)]
        self.pool = pool
        self.lengths = [run.length for run in runs]
        self.paths = [torch.tensor(run.path, device=device) for run in runs]
        self.new_places = torch.cat([path[-length:] for length, path in zip(self.lengths, self.paths, strict=True)])
        self.position_ids = torch.cat([torch.arange(len(run.path) - run.length, len(run.path)) for run in runs])
        self.position_ids = self.position_ids.to(device)[None]
        self._masks: dict[tuple[int, int], Tensor] = {}

    def attend(self, query: Tensor, states: Tensor, path: Tensor, scale: float) -> Tensor:
        """One run's queries (head, token, width) against the keys and values (2, head, place, width) on its path."""
        key, value = states.index_select(2, path).unbind()
        (heads, length, width), (key_heads, total, _) = query.shape, key.shape
        if query.device.type != "cpu":
            key, value = (states.repeat_interleave(heads // key_heads, dim=0)[None] for states in (key, value))
            mask = causal_lower_right(length, total)
            return scaled_dot_product_attention(query[None], key, value, mask, scale=scale)[0]
        # Plain matmuls reach the CPU's bfloat16 units, which its fused attention kernel leaves mostly idle.
        if (length, total) not in self._masks:
            ahead = query.new_full((length, total), -torch.inf).triu(total - length + 1)
            self._masks[length, total] = ahead.repeat(heads // key_heads, 1)
        scores = torch.baddbmm(self._masks[length, total], query.reshape(key_heads, -1, width), key.mT, alpha=scale)
        return (scores.softmax(-1) @ value).view(heads, length, width)


def _tiles(run: Run) -> Iterator[Run]:
    start = len(run.path) - run.length
    for first in range(start, len(run.path), CPU_TILE):
        last = min(first + CPU_TILE, len(run.path))
        yield Run(last - first, run.path[:last])


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, layout: Layout, **_: Any
) -> tuple[Tensor, None]:
    # Under autocast, rotary embeddings can leave queries and keys wider than the values.
    states = torch.cat([key.to(value.dtype), value])
    if layout.pool is not None:
        states = layout.pool[module.layer_idx].index_copy_(2, layout.new_places, states)
    queries = query[0].to(value.dtype).split(layout.lengths, dim=1)
    runs = zip(queries, layout.paths, strict=True)
    outputs = [layout.attend(run, states, path, scaling).transpose(0, 1) for run, path in runs]
    return torch.cat(outputs)[None], None


AttentionInterface.register(IMPLEMENTATION, _attention)


@contextmanager
def tree_attention(config: Any) -> Iterator[None]:
    """Make the model take a `layout`. Keep it open through the backward pass, which checkpointing runs again."""
    original = config._attn_implementation
    config._attn_implementation = IMPLEMENTATION
    try:
        yield
    finally:
        config._attn_implementation = original


def tree_obstacle(config: Any) -> str | None:
    """Why this model cannot use tree attention, if it cannot."""
    if config.model_type not in ARCHITECTURES:
        return f"the {config.model_type} architecture is not one of {', '.join(ARCHITECTURES)}"
    if getattr(config, "sliding_window", None):
        return "the model uses sliding windows"
    if config.rope_parameters["rope_type"] in ("dynamic", "longrope"):
        return "the model's position embeddings change with the length of the batch"
    if config.attention_dropout:
        return "the model uses attention dropout"
    return None
