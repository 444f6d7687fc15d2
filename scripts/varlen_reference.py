"""A plain stand-in for flash attention, with which a CPU can check the arguments that a GPU would get."""

from itertools import pairwise

import torch
from torch import Tensor

from lost_update_runtime.tree.attention import GROUPED_HEADS


def reference_varlen_attn(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seq_q: Tensor,
    cu_seq_k: Tensor,
    max_q: int,
    max_k: int,
    *,
    scale: float,
    window_size: tuple[int, int],
    enable_gqa: bool = not GROUPED_HEADS,
) -> Tensor:
    """What torch's `varlen_attn` computes, spelt out: softmax(scale Q K^T + mask) V for each sequence.

    Like the kernel, it goes no further into a sequence than `max_q` and `max_k`.
    """
    if enable_gqa:
        key, value = (states.repeat_interleave(query.shape[1] // key.shape[1], dim=1) for states in (key, value))
    left, right = (torch.inf if side < 0 else side for side in window_size)
    outputs = []
    for queries, keys in zip(pairwise(cu_seq_q.tolist()), pairwise(cu_seq_k.tolist()), strict=True):
        q, k, v = query[slice(*queries)][:max_q], key[slice(*keys)][:max_k], value[slice(*keys)][:max_k]
        positions = torch.arange(len(k), device=query.device)
        ahead = positions - positions[-len(q) :, None]  # the last query lines up with the last key
        scores = torch.einsum("qhd,khd->hqk", q, k) * scale
        weights = scores.masked_fill((ahead > right) | (ahead < -left), -torch.inf).softmax(-1)
        outputs.append(torch.einsum("hqk,khd->qhd", weights, v))
    return torch.cat(outputs)
