"""Laying sequences out for a forward pass."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .attention import Layout, Segment, common_length, index_tensor


@dataclass(frozen=True)
class Pack:
    inputs: dict[str, Any]
    """The model's keyword arguments."""
    slots: list[Sequence[int]]
    """For each token of each sequence, its index in `tokens`."""
    tokens: Tensor
    """The flattened input, after any prefix that was computed elsewhere."""


def split_by_budget(sequences: Sequence[list[int]], budget: int | None, shared: bool) -> list[list[int]]:
    """Indices in groups of at most `budget` computed tokens. A sequence with more than that stands alone.

    If they are `shared`, a token counts only for the first sequence that has it.
    """
    groups: list[list[int]] = []
    size = 0
    # Sorted, each sequence follows the one with which it shares most, or else the one nearest in length.
    for index in sorted(range(len(sequences)), key=lambda i: sequences[i] if shared else [len(sequences[i])]):
        ids = sequences[index]
        last = groups[-1] if groups else []
        new = len(ids) - (common_length(sequences[last[-1]], ids) if shared and last else 0)
        size = size + new if shared else len(ids) * (len(last) + 1)
        if not last or (budget and size > budget and new):
            groups.append([])
            size = new
        groups[-1].append(index)
    return groups


def pack_tree(sequences: Sequence[list[int]], device: torch.device, after: Sequence[int] = ()) -> Pack:
    """One row that holds every shared prefix once. The model must be under `tree_attention`.

    `after` starts the first sequence in sorted order, and is left out of the row: the layout's `join` must supply it.
    """
    row = list(after)
    segments = []
    slots: list[Sequence[int]] = [()] * len(sequences)
    previous, path = after, array("q", range(len(after)))
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        ids = sequences[index]
        shared = common_length(previous, ids)
        path = path[:shared] + array("q", range(len(row), len(row) + len(ids) - shared))
        if shared < len(ids):
            row += ids[shared:]
            segments.append(Segment(len(ids) - shared, path))
        slots[index], previous = path, ids
    layout = Layout(segments, device)
    tokens = index_tensor(row, device)
    inputs = {"input_ids": tokens[None, len(after) :], "position_ids": layout.position_ids, "layout": layout}
    return Pack(inputs, slots, tokens)


def pack_rows(sequences: Sequence[list[int]], device: torch.device) -> Pack:
    """An ordinary batch. Padding comes last, where causal attention hides it."""
    longest = max(map(len, sequences))
    input_ids = torch.tensor([ids + ids[-1:] * (longest - len(ids)) for ids in sequences], device=device)
    slots: list[Sequence[int]] = [range(i * longest, i * longest + len(ids)) for i, ids in enumerate(sequences)]
    return Pack({"input_ids": input_ids}, slots, input_ids.flatten())
