"""Attention over a prefix tree on a CPU in float32, with the prefix of all segments attended to in one large product.

A softmax over two sets of keys is the two softmaxes, weighted by their sums of exponentials (Hydragen,
arXiv:2402.05099). Flash attention returns the logarithm of that sum. Given the merged output and logarithm, its
backward pass gives each set's share of the gradient. Shapes are as in `attention.py`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

TILE = 192
"""Queries per call. Shorter tiles skip more of the masked triangle, and their scores stay in the cache."""

_forward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
_backward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward

Mask = Callable[[int, int], Tensor]
"""Takes the numbers of queries and keys."""


class Block(NamedTuple):
    rows: slice
    slots: Tensor
    causal: bool


def blocks_of(segments: Sequence[tuple[int, Tensor]], shared: int) -> list[Block]:
    """Causal tiles that cover the row in order, and then the first `shared` keys, which are those of every path."""
    (first_length, first_path), *others = segments
    shared = min(shared, *(len(path) - length for length, path in others)) if others else 0
    inside = max(0, shared - (len(first_path) - first_length))  # the first segment may compute the prefix itself
    parts = [(inside, first_path[:shared]), (first_length - inside, first_path[shared:])]
    blocks, row = [], 0
    for length, path in parts + [(length, path[shared:]) for length, path in others]:
        for start in range(0, length, TILE):
            stop = min(start + TILE, length)
            blocks.append(Block(slice(row + start, row + stop), path[: len(path) - length + stop], True))
        row += length
    return blocks + [Block(slice(inside, row), first_path[:shared], False)] * bool(shared)


def gathered(states: Tensor, path: Tensor) -> Tensor:
    """`states[:, :, path]`, as rows of one matrix, which a CPU copies twice as fast."""
    kinds, heads, slots, head_dim = states.shape
    starts = torch.arange(0, kinds * heads * slots, slots, device=path.device)
    return states.flatten(0, 2).index_select(0, (starts[:, None] + path).flatten()).view(kinds, heads, -1, head_dim)


class InBlocks(torch.autograd.Function):
    """Heads that share their keys go as one long head. It keeps no scores, and no copy of any keys."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, states: Tensor, blocks: list[Block], mask: Mask, scale: float) -> Tensor:
        queries = query.unflatten(0, (states.shape[1], -1))  # (G, H / G, T, D)
        output: Tensor
        output, sums = queries.new_empty(queries.shape), queries.new_empty(queries.shape[:-1])
        for block in blocks:
            own, own_sums = output[:, :, block.rows], sums[:, :, block.rows]
            part, part_sums = _forward(
                _folded(queries, block), *gathered(states, block.slots).split(1), **_options(block, mask, scale)
            )
            part, part_sums = part.reshape(own.shape), part_sums.reshape(own_sums.shape)
            if block.causal:
                own.copy_(part)
                own_sums.copy_(part_sums)
            else:
                own.lerp_(part, (part_sums - own_sums).sigmoid()[..., None])
                own_sums.copy_(own_sums.logaddexp(part_sums))
        ctx.save_for_backward(queries, states, output, sums)
        ctx.given = blocks, mask, scale
        return output.flatten(0, 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        (queries, states, output, sums), (blocks, mask, scale) = ctx.saved_tensors, ctx.given
        of_output, of_queries, of_states = gradients[0].reshape(output.shape), *map(torch.zeros_like, (output, states))
        for block in blocks:
            ahead, behind = ([_folded(each, block) for each in two] for two in ((of_output, queries), (output, sums)))
            keys_and_values = gathered(states, block.slots).split(1)
            of_query, *of_own = _backward(*ahead, *keys_and_values, *behind, **_options(block, mask, scale))
            of_queries[:, :, block.rows] += of_query[0].unflatten(1, (queries.shape[1], -1))
            of_states.index_add_(2, block.slots, torch.cat(of_own))
        return of_queries.flatten(0, 1), of_states, None, None, None


def _folded(by_head: Tensor, block: Block) -> Tensor:
    return by_head[:, :, block.rows].flatten(1, 2)[None]


def _options(block: Block, mask: Mask, scale: float) -> dict[str, Any]:
    hidden = mask(block.rows.stop - block.rows.start, len(block.slots)) if block.causal else None
    return {"dropout_p": 0.0, "is_causal": False, "attn_mask": hidden, "scale": scale}
