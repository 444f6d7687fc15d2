"""A KV cache shaped as a prefix tree, so that no token is computed twice for the same history."""

from array import array
from collections.abc import Iterable, MutableSequence, Sequence
from typing import Any

import torch

from .attention import Layout, Segment, index_tensor


class KVTree:
    """Each node is one token after one history. It has a slot in each layer of `pool`, and in `hidden`.

    The last hidden state stays with the node, so every sequence that arrives there can draw its own next token.
    A root is any negative number, and sequences under different roots share nothing.

    A layer of `pool` is (2, key heads, slots, head_dim), keys first, and `hidden` is (slots, hidden size).
    """

    def __init__(self, config: Any, dtype: torch.dtype, device: torch.device) -> None:
        head_dim = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        shape = (2, config.num_key_value_heads, 0, head_dim)
        self.pool = [torch.empty(shape, dtype=dtype, device=device) for _ in range(config.num_hidden_layers)]
        self.hidden = torch.empty((0, config.hidden_size), dtype=dtype, device=device)
        self._children: dict[tuple[int, int], int] = {}
        self._free: list[int] = []

    def known(self, root: int, tokens: Sequence[int]) -> MutableSequence[int]:
        """The slots of the longest prefix that is already there, in an array, which becomes a tensor in one copy."""
        path = array("q")
        slot: int | None = root
        for token in tokens:
            if slot is None or (slot := self._children.get((slot, token))) is None:
                break
            path.append(slot)
        return path

    def extend(self, root: int, path: MutableSequence[int], tokens: Sequence[int]) -> int:
        """Append the slots of `tokens` to `path`. Returns how many at its end are new, and left to `compute`."""
        found = self.known(path[-1] if path else root, tokens)
        path.extend(found)
        for token in tokens[len(found) :]:
            if not self._free:
                self._grow()
            self._children[path[-1] if path else root, token] = slot = self._free.pop()
            path.append(slot)
        return len(tokens) - len(found)

    def compute(self, backbone: Any, row: list[int], segments: Sequence[Segment]) -> None:
        """Fill the new slots of `segments` in one forward pass over `row`, which holds their tokens."""
        device = self.hidden.device
        layout = Layout(segments, device, self.pool)
        input_ids = index_tensor(row, device)[None]
        output = backbone(input_ids, position_ids=layout.position_ids, layout=layout, use_cache=False)
        self.hidden[layout.new_slots] = output.last_hidden_state[0].to(self.hidden.dtype)

    def needs_eviction(self, wanted: int, kept_bytes: int) -> bool:
        return len(self._free) < wanted and self.pool[0].nbytes * len(self.pool) >= kept_bytes

    def keep_only(self, paths: Iterable[Sequence[int]]) -> None:
        """Free rejected drafts and finished sequences."""
        live: set[int] = set().union(*paths)
        self._children = {edge: slot for edge, slot in self._children.items() if slot in live}
        self._free = [slot for slot in reversed(range(len(self.hidden))) if slot not in live]

    def _grow(self) -> None:
        size = len(self.hidden)
        larger = max(2048, size * 3 // 2)
        for layer in range(len(self.pool)):  # one at a time, so that the whole cache never exists twice
            self.pool[layer] = _resized(self.pool[layer], larger)
        self.hidden = _resized(self.hidden, larger)
        self._free = list(reversed(range(size, larger)))


def _resized(states: torch.Tensor, slots: int) -> torch.Tensor:
    *outer, size, features = states.shape
    larger = states.new_empty((*outer, slots, features))
    larger[..., :size, :] = states
    return larger
