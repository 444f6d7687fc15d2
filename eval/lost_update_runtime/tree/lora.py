"""LoRA layers that do less work than PEFT's, for training and for sampling."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor

from .attention import IMPLEMENTATION

MERGE_TOLERANCE = 0.1
"""A layer's adapter is merged only if the rounding error is at most this share of its change to the weights."""
USUAL_ROWS = 64
"""About as many tokens as a pass of the sampler holds. It is a hint: any number works."""


@contextmanager
def lean_lora(model: Any) -> Iterator[None]:
    """PEFT writes a layer's whole output three more times: the adapter's part, its multiple, and the sum.

    Here one product adds that part in place. Keep it open through the backward pass, which checkpointing runs again.
    """
    layers = [layer for layer in model.modules() if _plain_lora(layer) and not _has_dropout(layer)]
    for layer in layers:
        layer.forward = partial(_lean_forward, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _lean_forward(layer: Any, inputs: Tensor) -> Tensor:
    rows = inputs.flatten(0, -2)
    outputs: Tensor = layer.base_layer(rows)
    if not layer.disable_adapters:
        name, dtype = layer.active_adapters[0], outputs.dtype
        down = torch.nn.functional.linear(rows.to(dtype), layer.lora_A[name].weight.to(dtype))
        outputs.addmm_(down, (layer.lora_B[name].weight * layer.scaling[name]).to(dtype).T)
    return outputs.view(*inputs.shape[:-1], -1)


def _has_dropout(layer: Any) -> bool:
    return not isinstance(layer.lora_dropout[layer.active_adapters[0]], torch.nn.Identity)


def inference_copy(backbone: Any, merge_adapter: bool) -> Any:
    """A copy of the modules that shares their weights and uses tree attention.

    Adapters are merged into new tensors. Merging in place and back would round the base weights a little each step.
    """
    replacements: dict[int, Any] = {id(tensor): tensor for tensor in (*backbone.parameters(), *backbone.buffers())}
    for layer in backbone.modules():
        if not _plain_lora(layer):
            continue
        if merge_adapter and (merged := _merged(layer)):
            replacements[id(layer)] = merged
        elif layer.base_layer.weight.dtype != torch.float32:
            replacements[id(layer)] = UnmergedLora(layer)
    duplicate = copy.deepcopy(backbone, replacements).eval()
    duplicate.config._attn_implementation = IMPLEMENTATION
    return duplicate


def _merged(layer: Any) -> torch.nn.Module | None:
    """The layer as one matrix, W + (alpha / r) B A, unless rounding to W's dtype would spoil the adapter's part.

    In bfloat16 a small LoRA delta moves most weights by less than half the gap to the next number, and is rounded away.
    """
    base, name = layer.base_layer, layer.active_adapters[0]
    down, up = layer.lora_A[name].weight.float(), layer.lora_B[name].weight.float()
    exact = torch.addmm(base.weight.float(), up, down, alpha=layer.scaling[name])
    weight = exact.to(base.weight.dtype)
    if weight.dtype != exact.dtype and (exact - weight).norm() > MERGE_TOLERANCE * (exact - base.weight).norm():
        return None
    return linear_for_few_rows(weight, base.bias)


def linear_for_few_rows(weight: Tensor, bias: Any) -> torch.nn.Module:
    if weight.device.type == "cpu" and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        return PackedLinear(weight, bias)
    layer = torch.nn.Linear(1, 1, bias=False, device="meta")
    layer.weight, layer.bias = torch.nn.Parameter(weight, requires_grad=False), bias
    return layer


class PackedLinear(torch.nn.Module):
    """A weight that is laid out once for oneDNN's kernel, with the two operators that `torch.compile` uses for that.

    A plain product on a CPU lays its weight out anew in each call, which for a few rows takes most of the time.
    """

    def __init__(self, weight: Tensor, bias: Any) -> None:
        super().__init__()
        self.packed, self.bias = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), USUAL_ROWS), bias

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")
        return outputs


class UnmergedLora(torch.nn.Module):
    """x W^T + (alpha / r) x A^T B^T, rounded once, so that even the smallest change is right on average.

    PEFT's layer rounds x W^T first. A change of less than half the gap to the next number then never moves the sum.
    """

    def __init__(self, layer: Any) -> None:
        super().__init__()
        name = layer.active_adapters[0]
        self.weight, self.bias = layer.base_layer.weight, layer.base_layer.bias
        self.down = layer.lora_A[name].weight.detach().to(self.weight.dtype)
        self.up = (layer.lora_B[name].weight.detach() * layer.scaling[name]).to(self.weight.dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        # addmm adds the change to the product while that is still in its float32 accumulator.
        outputs = torch.addmm(rows @ self.down.T @ self.up.T, rows, self.weight.T)
        if self.bias is not None:
            outputs += self.bias
        return outputs.view(*inputs.shape[:-1], -1)


def _plain_lora(layer: Any) -> bool:
    return (
        type(layer) is LoraLinear
        and len(layer.active_adapters) == 1
        and not (layer.lora_variant or any(layer.lora_bias.values()) or layer.merged or layer.disable_adapters)
    )
