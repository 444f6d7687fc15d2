"""Splitting one of TRL's micro-batches into chunks that can be scored and backpropagated one at a time.

TRL's losses are sums over rollouts, divided by something that depends only on the shape and masks of the batch. So a
chunk's share of the loss is the loss of the whole batch with the other rollouts' advantages at zero.
"""

from typing import Any

import torch
from torch import Tensor

from lost_update_runtime.tree.chunks import ChunkedTree
from lost_update_runtime.tree.logprobs import score
from lost_update_runtime.tree.packing import pack_rows, pack_tree, split_by_budget

from ..settings.recipe import SpeedSettings

_OTHER_LOGPS = ("old_per_token_logps", "ref_per_token_logps", "sampling_per_token_logps")


class Batch:
    def __init__(self, inputs: dict[str, Any], speed: SpeedSettings, at_least_one: bool = False) -> None:
        """With `at_least_one`, a rollout is scored even if none has anything to teach."""
        self._inputs = inputs
        self._speed = speed
        self._read = (inputs["completion_mask"] * inputs.get("tool_mask", 1)).bool()
        useful = self._read.any(1) & (inputs["advantages"] != 0 if speed.skip_tied else True)
        rows = useful.nonzero().flatten().tolist()
        if at_least_one and not rows:
            rows = self._read.any(1).nonzero().flatten()[:1].tolist()
        # One copy of each from the device, where reading row by row would wait for it several times a rollout.
        read, prompt_mask = self._read.cpu(), inputs["prompt_mask"].bool().cpu()
        prompt_ids, completion_ids = inputs["prompt_ids"].cpu(), inputs["completion_ids"].cpu()
        self._sequences: dict[int, list[int]] = {}
        self._wanted: dict[int, list[int]] = {}
        for row in rows:
            prompt = prompt_ids[row][prompt_mask[row]].tolist()
            columns = read[row].nonzero().flatten().tolist()
            self._sequences[row] = prompt + completion_ids[row, : columns[-1] + 1].tolist()
            self._wanted[row] = [len(prompt) + column for column in columns]
        sequences, budget = list(self._sequences.values()), speed.token_budget
        self._tree = ChunkedTree(sequences, budget) if speed.pack_update else None
        groups = self._tree.chunks if self._tree else split_by_budget(sequences, budget, shared=False)
        self.chunks = [sorted(rows[index] for index in group) for group in groups]
        """Each must be scored and backpropagated in this order."""

    def score(self, wrapped: Any, model: Any, rows: list[int], temperature: float) -> tuple[Tensor, Tensor]:
        """Log-probabilities and entropies in the shape of the completions, and zero outside `rows`.

        With no rows it still runs the model, on two tokens, so that every weight gets its gradient of zero.
        """
        sequences = [self._sequences[row] for row in rows] or [[0, 0]]
        wanted = [self._wanted[row] for row in rows] or [[1]]
        if self._tree and rows:
            pack = self._tree.pack(model, self._tree.chunks[self.chunks.index(rows)])
        else:
            pack = (pack_tree if self._tree else pack_rows)(sequences, self._read.device)
        if self._speed.sparse_logits:
            values = score(wrapped, model, pack, wanted, temperature)
        else:
            everything = score(wrapped, model, pack, [range(1, len(ids)) for ids in sequences], temperature)
            starts = torch.tensor([0] + [len(ids) - 1 for ids in sequences]).cumsum(0).tolist()
            picks = [start + i - 1 for start, some in zip(starts, wanted, strict=False) for i in some]
            values = everything[0][picks], everything[1][picks]
        where = self._read & self._among(rows)[:, None]
        logps, entropies = (each.new_zeros(where.shape).masked_scatter(where, each) for each in values)
        return logps, entropies

    def only(self, rows: list[int], hide_others: bool = False) -> dict[str, Any]:
        """The batch with nothing to learn outside `rows`. `hide_others` also keeps those out of TRL's metrics."""
        among = self._among(rows)
        inputs = self._inputs | {"advantages": self._inputs["advantages"] * among}
        for name in _OTHER_LOGPS:
            if name in inputs:
                inputs[name] = inputs[name].masked_fill(~(self._read & among[:, None]), 0)
        if hide_others:
            inputs["completion_mask"] = inputs["completion_mask"] * among[:, None]
        return inputs

    def _among(self, rows: list[int]) -> Tensor:
        among = torch.zeros_like(self._read[:, 0])
        among[rows] = True
        return among
