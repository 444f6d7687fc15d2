"""Sampling turns without computing anything twice: a prefix-tree KV cache, and drafts checked in one pass.

The draft check. One pass over a history h and its draft d1 .. dn gives n + 1 rows of logits, (n + 1, vocabulary). A
request draws a sample from every row, and keeps them up to and including the first that differs from the draft:

    row given   h     h d1    h d1 d2    h d1 d2 d3
    draft       d1    d2      d3
    sample      d1    d2      x          y             keeps d1 d2 x, since y follows a d3 that was not drawn

So every token that is kept was drawn from the model's distribution after its true history.
"""

from collections.abc import Collection, Hashable, Mapping, MutableSequence
from dataclasses import dataclass
from itertools import count
from random import Random
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..turns import Request, Sample, TurnWriter
from .attention import Segment, common_length, index_tensor
from .drafts import Drafter, as_text
from .kv_tree import KVTree
from .logprobs import head_temperature
from .lora import inference_copy, linear_for_few_rows


class Limits(NamedTuple):
    """How much is computed at once. A single segment or row may exceed them."""

    tokens: int
    """New tokens in a forward pass."""
    keys: int
    """Keys on the paths of a forward pass, which the `varlen` kernel gathers into one tensor."""
    logits: int
    """Logits that are turned into probabilities together."""
    drafted: int = 1 << 62
    """The drafts of a pass share about this many tokens. Past it a pass is no longer cheap, and a wrong draft costs."""
    kept_bytes: int = 0
    """Nothing is evicted from a smaller cache, so a fork, or another task on the same seed, finds its prefix there."""


SHORTEST_DRAFT = 4
CPU_LIMITS = Limits(tokens=1024, keys=1 << 62, logits=1 << 20, drafted=64, kept_bytes=1 << 29)
GPU_LIMITS = Limits(tokens=16384, keys=1 << 19, logits=1 << 28)


class _Member(NamedTuple):
    key: Hashable
    uniforms: list[float]
    """One for each token that it may write."""


@dataclass
class _Branch:
    """The requests that have the same tokens so far."""

    root: int
    tokens: list[int]
    text: str
    path: MutableSequence[int]
    members: list[_Member]
    logprobs: tuple[float, ...] = ()
    """Of the tokens that this turn has written."""

    @property
    def written(self) -> int:
        return len(self.logprobs)


class _Loaded(NamedTuple):
    """What holds until the weights change."""

    backbone: Any
    head: Any
    tree: KVTree


class Sampler(TurnWriter):
    """Each request spends one uniform number of its own on each token, so drafts and batching never change a sample.

    Call `reset_cache` whenever the weights change.
    """

    def __init__(
        self,
        model: Any,
        stop_ids: Collection[int],
        max_new_tokens: int,
        temperature: float,
        *,
        prefix_cache: bool = True,
        draft_tokens: int = 16,
        merge_adapter: bool = True,
    ) -> None:
        self._model = model.get_base_model() if hasattr(model, "get_base_model") else model
        self._stop_ids = frozenset(stop_ids)
        self._max_new_tokens = max_new_tokens
        self._temperature = head_temperature(self._model.config, temperature)
        self._prefix_cache = prefix_cache
        self._draft_tokens = draft_tokens
        self._merge_adapter = merge_adapter
        self._drafter = Drafter()
        self._own_roots = count(-1, -1)
        self.reset_cache()

    def reset_cache(self) -> None:
        """Reset the KV cache, and drop the inference copy."""
        self._loaded: _Loaded | None = None
        self._live: list[_Branch] = []
        self._finished: list[_Branch] = []
        """Their keys and values are kept for the next turn."""

    @property
    def _limits(self) -> Limits:
        return CPU_LIMITS if self._model.device.type == "cpu" else GPU_LIMITS

    @torch.no_grad()
    def advance(self, requests: Mapping[Hashable, Request]) -> dict[Any, Sample]:
        backbone, head, tree = self._loaded = self._loaded or self._load()
        self._admit(tree, requests)
        samples: dict[Any, Sample] = {}
        while (live := self._live) and not samples:
            drafts = [self._draft(branch, max(SHORTEST_DRAFT, self._limits.drafted // len(live))) for branch in live]
            wanted = [branch.tokens[len(branch.path) :] + draft for branch, draft in zip(live, drafts, strict=True)]
            if tree.needs_eviction(sum(map(len, wanted)), self._limits.kept_bytes):
                tree.keep_only(branch.path for branch in live + self._finished)
            self._compute(backbone, tree, live, wanted)
            self._live = []
            for branch in self._sample(head, tree, live, drafts):
                done = branch.tokens[-1] in self._stop_ids or branch.written == self._max_new_tokens
                (self._finished if done else self._live).append(branch)
                if done:
                    self._drafter.remember(branch.text, branch.written)
                    sample = Sample(branch.tokens[-branch.written :], list(branch.logprobs))
                    samples |= {member.key: sample for member in branch.members}
        return samples

    def _admit(self, tree: KVTree, requests: Mapping[Hashable, Request]) -> None:
        alike: dict[tuple[int, str], _Branch] = {}
        for key, (prompt, seed) in requests.items():
            root, text, draw = -1 if self._prefix_cache else next(self._own_roots), as_text(prompt), Random(seed).random
            if (root, text) not in alike:
                alike[root, text] = _Branch(root, prompt, text, tree.known(root, prompt), [])
            alike[root, text].members.append(_Member(key, [draw() for _ in range(self._max_new_tokens)]))
        self._live += alike.values()
        if requests:  # the finished turns that go on are among these
            self._finished = []

    def _load(self) -> _Loaded:
        model, head = self._model, self._model.get_output_embeddings()
        if self._merge_adapter and type(head) is torch.nn.Linear:
            head = linear_for_few_rows(head.weight, head.bias)
        tree = KVTree(model.config, model.dtype, model.device)
        return _Loaded(inference_copy(model.base_model, self._merge_adapter), head, tree)

    def _draft(self, branch: _Branch, share: int) -> list[int]:
        limit = min(share, self._draft_tokens, self._max_new_tokens - branch.written - 1)
        draft = self._drafter.propose(branch.text, limit) if limit else []
        return draft[: next((i for i, token in enumerate(draft) if token in self._stop_ids), limit)]

    def _compute(self, backbone: Any, tree: KVTree, branches: list[_Branch], wanted: list[list[int]]) -> None:
        """Extend each branch's path by its wanted tokens, and run the model on those that the tree lacks."""
        passes: list[tuple[list[int], list[Segment]]] = []
        limits, keys = self._limits, 0
        for branch, tokens in zip(branches, wanted, strict=True):
            if new := tree.extend(branch.root, branch.path, tokens):
                keys += len(branch.path)
                if not passes or len(passes[-1][0]) + new > limits.tokens or keys > limits.keys:
                    passes.append(([], []))
                    keys = len(branch.path)
                passes[-1][0].extend(tokens[-new:])
                passes[-1][1].append(Segment(new, branch.path))
        for row, segments in passes:
            tree.compute(backbone, row, segments)

    def _sample(self, head: Any, tree: KVTree, live: list[_Branch], drafts: list[list[int]]) -> list[_Branch]:
        """Sample after every draft token, and split each branch by what its members keep."""
        slots: list[int] = []
        draws: list[list[float]] = []
        for branch, draft in zip(live, drafts, strict=True):
            slots += branch.path[-len(draft) - 1 :]
            for position in range(branch.written, branch.written + len(draft) + 1):
                draws.append([member.uniforms[position] for member in branch.members])
        logits = head(tree.hidden[index_tensor(slots, tree.hidden.device)])
        token_rows, logprob_rows = self._draw(logits, draws).tolist()  # the only place that waits for the device
        grown, first = [], 0
        for branch, draft in zip(live, drafts, strict=True):
            rows = range(first, first + len(draft) + 1)
            first = rows.stop
            by_tokens: dict[tuple[int, ...], list[int]] = {}
            for column in range(len(branch.members)):
                samples = [int(token_rows[row][column]) for row in rows]
                # The samples after the first that leaves the draft were drawn for a history that did not come about.
                by_tokens.setdefault(tuple(samples[: common_length(draft, samples) + 1]), []).append(column)
            for new, columns in by_tokens.items():
                tokens, members = [*branch.tokens, *new], [branch.members[column] for column in columns]
                logprobs = (*branch.logprobs, *(logprob_rows[row][columns[0]] for row in rows[: len(new)]))
                path = branch.path[: len(tokens) - 1]
                grown.append(_Branch(branch.root, tokens, branch.text + as_text(new), path, members, logprobs))
        return grown

    def _draw(self, logits: Tensor, draws: list[list[float]]) -> Tensor:
        """A token for each uniform number of each row, by inverting the row's cumulative distribution.

        Logits (rows, vocabulary) give tokens and their log-probabilities (2, rows, most draws in a row), both in
        float32, which holds any token id exactly. A shorter row ends in padding.
        """
        columns, vocabulary = max(map(len, draws)), logits.shape[1]
        rows_at_once = max(1, self._limits.logits // vocabulary)
        if self._temperature == 0:
            best = torch.cat([some.float().argmax(-1) for some in logits.split(rows_at_once)]).float()
            return torch.stack([best, torch.zeros_like(best)])[..., None].expand(-1, -1, columns)
        uniforms = torch.tensor([row + [0.0] * (columns - len(row)) for row in draws], dtype=torch.float64)
        quantiles = (1 - uniforms).float().to(logits.device, non_blocking=True)
        drawn = []
        for some, levels in zip(logits.split(rows_at_once), quantiles.split(rows_at_once), strict=True):
            probabilities = some.float().div_(self._temperature).softmax(-1)
            cumulative = probabilities.cumsum(-1)
            tokens = torch.searchsorted(cumulative, levels * cumulative[:, -1:]).clamp_(max=vocabulary - 1)
            drawn.append(torch.stack([tokens.float(), probabilities.gather(1, tokens).log()]))
        return torch.cat(drawn, 1)
