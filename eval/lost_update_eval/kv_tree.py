"""A KV cache shaped as a prefix tree, so that no token is computed twice for the same history."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch


class KVTree:
    """Each node is one token after one history. It has a place in each layer of `pool`, and in `hidden`.

    The last hidden state stays with the node, so every sequence that arrives there can draw its own next token.
    A root is any negative number, and sequences under different roots share nothing.
    """

    def __init__(self, config: Any, dtype: torch.dtype, device: torch.device) -> None:
        width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        shape = (2, config.num_key_value_heads, 0, width)
        self.pool = [torch.empty(shape, dtype=dtype, device=device) for _ in range(config.num_hidden_layers)]
        self.hidden = torch.empty((0, config.hidden_size), dtype=dtype, device=device)
        self._children: dict[tuple[int, int], int] = {}
        self._free: list[int] = []

    def known(self, root: int, tokens: Sequence[int]) -> list[int]:
        """The places of the longest prefix that is already there."""
        path: list[int] = []
        place: int | None = root
        for token in tokens:
            if place is None or (place := self._children.get((place, token))) is None:
                break
            path.append(place)
        return path

    def extend(self, root: int, path: list[int], tokens: Sequence[int]) -> int:
        """Append the places of `tokens` to `path`. Returns how many at its end are new, for the caller to compute."""
        path += (found := self.known(path[-1] if path else root, tokens))
        for token in tokens[len(found) :]:
            if not self._free:
                self._grow()
            self._children[path[-1] if path else root, token] = place = self._free.pop()
            path.append(place)
        return len(tokens) - len(found)

    def crowded(self, wanted: int) -> bool:
        return len(self._free) < wanted

    def keep_only(self, paths: Iterable[Sequence[int]]) -> None:
        """Free rejected drafts and finished sequences."""
        live: set[int] = set().union(*paths)
        self._children = {edge: place for edge, place in self._children.items() if place in live}
        self._free = [place for place in reversed(range(len(self.hidden))) if place not in live]

    def _grow(self) -> None:
        size = len(self.hidden)
        larger = max(2048, size * 3 // 2)
        for layer in range(len(self.pool)):  # one at a time, so that the whole cache never exists twice
            self.pool[layer] = _with_room(self.pool[layer], larger)
        self.hidden = _with_room(self.hidden, larger)
        self._free = list(reversed(range(size, larger)))


def _with_room(states: torch.Tensor, places: int) -> torch.Tensor:
    *outer, size, width = states.shape
    larger = states.new_empty((*outer, places, width))
    larger[..., :size, :] = states
    return larger
