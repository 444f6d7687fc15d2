"""Sampling turns without computing anything twice: a prefix-tree cache, and drafts checked in one pass."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor

from .attention import IMPLEMENTATION, Layout, Run
from .drafts import Drafter, as_text
from .kv_tree import KVTree

PASS_TOKENS = 1024
"""Runs are gathered into one forward pass up to about this many tokens."""


@dataclass
class _Branch:
    """The requests that have the same tokens so far."""

    root: int
    tokens: list[int]
    text: str
    path: list[int]
    members: list[int]
    written: int = 0


class Sampler:
    """Each request spends one uniform number of its own on each token, so drafts and batching never change a sample.

    Call `forget` whenever the weights change.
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
        self._temperature = temperature
        self._prefix_cache = prefix_cache
        self._draft_tokens = draft_tokens
        self._merge_adapter = merge_adapter
        self._drafter = Drafter()
        self._loaded: tuple[Any, KVTree] | None = None

    def forget(self) -> None:
        self._loaded = None

    @torch.no_grad()
    def __call__(self, prompts: Sequence[list[int]], seeds: Sequence[int]) -> list[list[int]]:
        """One turn for each prompt, ending in its stop token unless it ran out of room."""
        if self._loaded is None:
            tree = KVTree(self._model.config, self._model.dtype, self._model.device)
            self._loaded = sampling_twin(self._model.base_model, self._merge_adapter), tree
        backbone, tree = self._loaded
        if not self._prefix_cache:
            tree.keep_only(())

        alike: dict[tuple[int, str], list[int]] = {}
        for member, prompt in enumerate(prompts):
            alike.setdefault((-1 if self._prefix_cache else -1 - member, as_text(prompt)), []).append(member)
        live = [
            _Branch(root, prompts[members[0]], text, tree.known(root, prompts[members[0]]), members)
            for (root, text), members in alike.items()
        ]
        finished: list[_Branch] = []
        uniforms = [[draw() for _ in range(self._max_new_tokens)] for draw in (Random(seed).random for seed in seeds)]
        while live:
            drafts = [self._draft(branch) for branch in live]
            wanted = [branch.tokens[len(branch.path) :] + draft for branch, draft in zip(live, drafts, strict=True)]
            if tree.crowded(sum(map(len, wanted))):
                tree.keep_only(branch.path for branch in live + finished)
            _compute(backbone, tree, live, wanted)
            grown = self._sample(tree, live, drafts, uniforms)
            live = []
            for branch in grown:
                done = branch.tokens[-1] in self._stop_ids or branch.written == self._max_new_tokens
                (finished if done else live).append(branch)
                if done:
                    self._drafter.remember(branch.text, branch.written)
        turns = {member: branch.tokens[-branch.written :] for branch in finished for member in branch.members}
        return [turns[member] for member in range(len(prompts))]

    def _draft(self, branch: _Branch) -> list[int]:
        limit = min(self._draft_tokens, self._max_new_tokens - branch.written - 1)
        draft = self._drafter.propose(branch.text, limit) if limit else []
        return draft[: next((i for i, token in enumerate(draft) if token in self._stop_ids), limit)]

    def _sample(
        self, tree: KVTree, live: list[_Branch], drafts: list[list[int]], uniforms: list[list[float]]
    ) -> list[_Branch]:
        """Sample after every draft token, and split each branch by what its members keep."""
        sizes = [len(draft) + 1 for draft in drafts]
        places = [place for branch, size in zip(live, sizes, strict=True) for place in branch.path[-size:]]
        logits = self._model.get_output_embeddings()(tree.hidden[places])
        grown = []
        for branch, draft, rows in zip(live, drafts, logits.split(sizes), strict=True):
            draws = [uniforms[member][branch.written : branch.written + len(rows)] for member in branch.members]
            by_tokens: dict[tuple[int, ...], list[int]] = {}
            for member, samples in zip(branch.members, self._pick(rows, draws), strict=True):
                by_tokens.setdefault(tuple(samples[: accepted(draft, samples) + 1]), []).append(member)
            for new, members in by_tokens.items():
                tokens = [*branch.tokens, *new]
                path = branch.path[: len(tokens) - 1]
                grown.append(
                    _Branch(branch.root, tokens, branch.text + as_text(new), path, members, branch.written + len(new))
                )
        return grown

    def _pick(self, logits: Tensor, draws: list[list[float]]) -> list[list[int]]:
        """For each member, a token at each position, by inverting the cumulative distribution."""
        if self._temperature == 0:
            return [logits.float().argmax(-1).tolist()] * len(draws)
        cumulative = logits.float().div_(self._temperature).softmax(-1).cumsum_(-1)
        levels = (1 - torch.tensor(draws, dtype=torch.float64).T).to(cumulative) * cumulative[:, -1:]
        return torch.searchsorted(cumulative, levels.contiguous()).clamp_(max=logits.shape[-1] - 1).T.tolist()


def accepted(draft: list[int], samples: list[int]) -> int:
    """How far the draft was right. The samples after that were drawn for a history that did not come about."""
    return next((i for i, token in enumerate(draft) if token != samples[i]), len(draft))


def _compute(backbone: Any, tree: KVTree, branches: list[_Branch], wanted: list[list[int]]) -> None:
    """Extend each branch's path by its wanted tokens, and run the model on those that the tree lacks."""
    passes: list[tuple[list[int], list[Run]]] = []
    for branch, tokens in zip(branches, wanted, strict=True):
        if new := tree.extend(branch.root, branch.path, tokens):
            if not passes or len(passes[-1][0]) + new > PASS_TOKENS:
                passes.append(([], []))
            passes[-1][0].extend(tokens[-new:])
            passes[-1][1].append(Run(new, branch.path))
    for row, runs in passes:
        layout = Layout(runs, tree.hidden.device, tree.pool)
        input_ids = torch.tensor([row], device=tree.hidden.device)
        output = backbone(input_ids, position_ids=layout.position_ids, layout=layout, use_cache=False)
        tree.hidden[layout.new_places] = output.last_hidden_state[0]


def sampling_twin(backbone: Any, merge_adapter: bool) -> Any:
    """A copy of the modules that shares their weights and uses tree attention.

    Adapters are merged into new tensors. Merging in place and back would round the base weights a little each step.
    """
    stand_ins: dict[int, Any] = {id(tensor): tensor for tensor in (*backbone.parameters(), *backbone.buffers())}
    for layer in backbone.modules():
        if merge_adapter and _plain_lora(layer):
            base, name = layer.base_layer, layer.active_adapters[0]
            down, up = layer.lora_A[name].weight.float(), layer.lora_B[name].weight.float()
            merged = torch.nn.Linear(1, 1, bias=False, device="meta")
            weight = torch.addmm(base.weight.float(), up, down, alpha=layer.scaling[name]).to(base.weight.dtype)
            merged.weight, merged.bias = torch.nn.Parameter(weight, requires_grad=False), base.bias
            stand_ins[id(layer)] = merged
    twin = copy.deepcopy(backbone, stand_ins).eval()
    twin.config._attn_implementation = IMPLEMENTATION
    return twin


def _plain_lora(layer: Any) -> bool:
    return (
        type(layer) is LoraLinear
        and len(layer.active_adapters) == 1
        and not (layer.lora_variant or any(layer.lora_bias.values()) or layer.merged or layer.disable_adapters)
    )
