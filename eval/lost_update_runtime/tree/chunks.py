"""Backpropagation through a prefix tree that is too large for one pass.

Sorted sequences are cut into chunks. A chunk borrows the prefix that it shares with the chunk before it:

    chunk 0    a b c d        1. Without gradients, compute what is borrowed, `a b`: keys, values and hidden states.
    chunk 1   (a b) e f       2. Backpropagate the chunks from last to first. Gradients that reach `a b` are summed,
    chunk 2   (a) g              and join chunk 0's own when its turn comes.

So the gradient is that of the whole tree, each token has one backward pass, and only one chunk's activations are held.
"""

from array import array
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .attention import Segment, common_length
from .kv_tree import KVTree
from .packing import Pack, pack_tree, split_by_budget

_ROOT = -1


class ChunkedTree:
    def __init__(self, sequences: Sequence[list[int]], budget: int | None) -> None:
        groups = split_by_budget(sequences, budget, shared=True)
        self.chunks = [sorted(group) for group in reversed(groups)]
        """Indices of `sequences`. Score and backpropagate each in this order, before the next."""
        self._sequences = sequences
        self._borrowed = {
            min(group): (first := sequences[group[0]])[: common_length(sequences[before[-1]], first)]
            for before, group in pairwise(groups)
        }
        self._shared: tuple[KVTree, list[Tensor]] | None = None

    def pack(self, model: Any, chunk: list[int]) -> Pack:
        """`model` is the causal language model, under `tree_attention`."""
        sequences, device = [self._sequences[index] for index in chunk], model.device
        if not any(self._borrowed.values()):
            return pack_tree(sequences, device)
        tree, gradients = self._shared = self._shared or self._compute_borrowed(model)
        prefix = self._borrowed.get(chunk[0], [])
        pack = pack_tree(sequences, device, after=prefix)
        lent = {  # this chunk's own slots that other chunks borrow, each with its node in the tree
            slot - len(prefix): node
            for ids, slots in zip(sequences, pack.slots, strict=True)
            for slot, node in zip(slots, tree.known(_ROOT, ids), strict=False)
            if slot >= len(prefix)
        }
        borrowed_nodes, lent_slots, lent_nodes = (
            torch.tensor(list(each), dtype=torch.int64, device=device)
            for each in (tree.known(_ROOT, prefix), lent, lent.values())
        )

        def join(layer: int, own: Tensor) -> Tensor:
            def collect(gradient: Tensor) -> None:
                gradients[layer].index_add_(-2, borrowed_nodes, gradient.float())

            def hand_on(gradient: Tensor) -> Tensor:
                """Add what the borrowers, which have run already, found for the lent slots."""
                collected = gradients[layer].index_select(-2, lent_nodes)
                return gradient.index_add(-2, lent_slots, collected.to(gradient.dtype))

            borrowed = [*tree.pool, tree.hidden][layer].index_select(-2, borrowed_nodes).to(own.dtype)
            if own.requires_grad:
                borrowed.requires_grad_().register_hook(collect)
                own.register_hook(hand_on)
            return torch.cat([borrowed, own], -2)

        pack.inputs["layout"].join = join
        return pack

    @torch.no_grad()
    def _compute_borrowed(self, model: Any) -> tuple[KVTree, list[Tensor]]:
        """With a gradient of zero for each layer of the tree's pool, and last for its hidden states."""
        tree, training = KVTree(model.config, model.dtype, model.device), model.training
        model.eval()  # or gradient checkpointing would warn that nothing needs a gradient
        for prefix in self._borrowed.values():
            path = array("q")
            if new := tree.extend(_ROOT, path, prefix):
                tree.compute(model.base_model, prefix[-new:], [Segment(new, path)])
        model.train(training)
        torch.clear_autocast_cache()  # its casts of the weights were made without gradients
        return tree, [torch.zeros_like(each, dtype=torch.float32) for each in (*tree.pool, tree.hidden)]
