"""Attention over a prefix tree, shared by the sampler and the update.

The new tokens of many sequences lie in one row, and each token's key and value have one slot. A segment of the row
attends to the slots on its own path through the tree. So a shared prefix is computed once, and no mask grows with the
square of the row. For the sequences `a b c` and `a b d e`:

    row       a b c d e       segment   queries   path              a b c   a b d e   <- keys, gathered by path
    slot      0 1 2 3 4       0         a b c     0 1 2         a   x . .
    position  0 1 2 2 3       1         d e       0 1 3 4       b   x x .
                                                                c   x x x
    kv_slots      0 1 2 0 1 3 4                                 d           x x x .
    cu_seq_q      0 3 5                                         e           x x x x
    cu_seq_k      0 3 7

A segment's queries are the end of its path, so its causal mask is aligned at the bottom right.

In the shapes below, T counts the row's tokens, S the slots, H the query heads, G the key heads, and D is `head_dim`.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from inspect import signature
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface

from .blocks import TILE, Block, InBlocks, blocks_of, gathered

IMPLEMENTATION = "prefix_tree"

GROUPED_HEADS = {"enable_gqa": True} if "enable_gqa" in signature(varlen_attn).parameters else {}
"""torch 2.11 has no such flag, and always lets query heads share a key head."""

Kernel = Literal["matmul", "fused", "sdpa", "varlen"] | Callable[..., Tensor]
"""`matmul` and `sdpa` loop over the segments, and `fused` is in `blocks.py`.

`varlen` is one call of flash attention for all segments. A function takes the place of that call.
"""
SegmentKernel = Callable[[Tensor, Tensor, Tensor, float], Tensor]
"""Takes one segment's queries (H, length, D), its keys and values (G, len(path), D), and the scale."""


def default_kernel(device: torch.device, dtype: torch.dtype, head_dim: int) -> Kernel:
    if device.type == "cpu":
        return "fused" if dtype == torch.float32 else "matmul"
    flash = (
        device.type == "cuda"
        and dtype in (torch.bfloat16, torch.float16)
        and head_dim % 8 == 0
        and head_dim <= 256
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(device) >= (8, 0)
    )
    return "varlen" if flash else "sdpa"


def index_tensor(values: Sequence[int], device: torch.device) -> Tensor:
    """An `array` is copied as one block. The copy to a GPU does not wait for the work that is queued there."""
    return torch.frombuffer(array("q", values), dtype=torch.int64).to(device, non_blocking=True)


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    return next(
        (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


class Segment(NamedTuple):
    """`length` new tokens that end `path`. The path lists the slots of all the sequence's keys, from its start."""

    length: int
    path: Sequence[int]


class Layout:
    """The index tensors of one forward pass, which all its layers share. The model takes it as `layout=`.

    Slots index the row itself, or each layer of `pool`. With no `kernel`, the device and the dtype choose one.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        device: torch.device,
        pool: Sequence[Tensor] | None = None,
        kernel: Kernel | None = None,
    ) -> None:
        self.pool = pool
        self.join: Callable[[int, Tensor], Tensor] = lambda layer, own: own
        """Puts the states of a prefix from outside the row ahead of its own. Layer -1 is the last hidden state."""
        self._kernel = kernel
        self._paths = [segment.path for segment in segments]
        self._query_lengths = [segment.length for segment in segments]
        self._key_lengths = [len(segment.path) for segment in segments]
        kv_slots, new_slots, positions = array("q"), array("q"), array("q")
        for length, path in segments:
            kv_slots.extend(path)
            new_slots.extend(path[-length:])
            positions.extend(range(len(path) - length, len(path)))
        self._kv_slots = index_tensor(kv_slots, device)
        self.new_slots = index_tensor(new_slots, device)
        self.position_ids = index_tensor(positions, device)[None]
        self._masks: dict[tuple[int, int, int], Tensor] = {}

    def attend(self, query: Tensor, states: Tensor, scale: float) -> Tensor:
        """Queries (H, T, D) against the keys and values (2, G, S, D) on their paths. Returns (T, H, D)."""
        match self._kernel or default_kernel(query.device, query.dtype, query.shape[-1]):
            case "matmul":
                tiles = partial(_each_segment, partial(_in_tiles, self._matmul), self._segments)
                if not query.requires_grad:
                    return tiles(query, states, scale)
                # The scores are most of what a layer would keep for the backward pass, so they are computed again.
                return checkpoint(tiles, query, states, scale, use_reentrant=False)  # type: ignore[no-any-return]
            case "fused":
                mask = partial(self._mask, query.new_empty(0), len(query) // states.shape[1])
                output: Tensor = InBlocks.apply(query, states, self._blocks, mask, scale)  # type: ignore[no-untyped-call]
                return output.transpose(0, 1)
            case "sdpa":
                return _each_segment(_sdpa, self._segments, query, states, scale)
            case "varlen":
                return self._all_segments(varlen_attn, query, states, scale)
            case function if callable(function):
                return self._all_segments(function, query, states, scale)
            case unknown:
                raise ValueError(f"unknown attention kernel {unknown!r}")

    def _all_segments(self, kernel: Callable[..., Any], query: Tensor, states: Tensor, scale: float) -> Tensor:
        key, value = states.transpose(1, 2).index_select(1, self._kv_slots).unbind()  # each (len(kv_slots), G, D)
        output: Tensor = kernel(
            query.transpose(0, 1).contiguous(),
            key,
            value,
            *self._cumulative_lengths,
            max(self._query_lengths),
            max(self._key_lengths),
            scale=scale,
            window_size=(-1, 0),  # causal
            **GROUPED_HEADS,
        )
        return output

    @cached_property
    def _cumulative_lengths(self) -> list[Tensor]:
        return [
            index_tensor([0, *accumulate(lengths)], self._kv_slots.device).int()
            for lengths in (self._query_lengths, self._key_lengths)
        ]

    @cached_property
    def _segments(self) -> list[tuple[int, Tensor]]:
        return list(zip(self._query_lengths, self._kv_slots.split(self._key_lengths), strict=True))

    @cached_property
    def _blocks(self) -> list[Block]:
        paths = [array("q", path) for path in self._paths]
        return blocks_of(self._segments, common_length(min(paths), max(paths)))

    def _matmul(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Plain matmuls reach the CPU's bfloat16 units, which its fused attention kernel leaves mostly idle."""
        (heads, length, head_dim), (key_heads, total, _) = query.shape, key.shape
        mask = self._mask(query, heads // key_heads, length, total)
        scores = torch.baddbmm(mask, query.reshape(key_heads, -1, head_dim), key.mT, alpha=scale)
        return (scores.softmax(-1) @ value).view(heads, length, head_dim)

    def _mask(self, like: Tensor, copies: int, length: int, total: int) -> Tensor:
        """To add to the scores of `length` queries that end a path of `total` keys."""
        if (length, total, copies) not in self._masks:
            ahead = like.new_full((length, total), -torch.inf).triu(total - length + 1)
            self._masks[length, total, copies] = ahead.repeat(copies, 1)
        return self._masks[length, total, copies]


def _each_segment(
    kernel: SegmentKernel,
    segments: list[tuple[int, Tensor]],
    query: Tensor,
    states: Tensor,
    scale: float,
) -> Tensor:
    outputs = []
    for queries, (_, path) in zip(query.split([length for length, _ in segments], dim=1), segments, strict=True):
        key, value = gathered(states, path).unbind()
        outputs.append(kernel(queries, key, value, scale).transpose(0, 1))
    return torch.cat(outputs)


def _in_tiles(kernel: SegmentKernel, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Each tile of queries gets only the keys up to its own end."""
    outputs, end = [], key.shape[1] - query.shape[1]
    for tile in query.split(TILE, dim=1):
        end += tile.shape[1]
        outputs.append(kernel(tile, key[:, :end], value[:, :end], scale))
    return torch.cat(outputs, dim=1)


def _sdpa(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    # The memory-efficient kernel, which serves float32, wants as many key heads as query heads.
    key, value = (states.repeat_interleave(len(query) // len(key), dim=0)[None] for states in (key, value))
    mask = causal_lower_right(query.shape[1], key.shape[2])
    return scaled_dot_product_attention(query[None], key, value, mask, scale=scale)[0]


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, layout: Layout, **_: Any
) -> tuple[Tensor, None]:
    """transformers' interface: queries (1, H, T, D), and keys and values (1, G, T, D), give (1, T, H, D)."""
    # Under autocast, rotary embeddings can leave queries and keys wider than the values.
    states = torch.cat([key.to(value.dtype), value])
    if layout.pool is not None:
        pool = layout.pool[module.layer_idx]
        states = pool.index_copy_(2, layout.new_slots, states.to(pool.dtype)).to(value.dtype)
    states = layout.join(module.layer_idx, states)
    return layout.attend(query[0].to(value.dtype), states, scaling)[None], None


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
