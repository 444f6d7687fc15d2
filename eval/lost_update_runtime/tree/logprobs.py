"""Log-probabilities of only the tokens that a loss reads, with no logits kept for the backward pass.

For N tokens, take the hidden states h (N, hidden size), the frozen head W (vocabulary, hidden size), the targets y (N)
and the temperature t. The gradient of a log-probability has a closed form:

    p = softmax(h W^T / t)                          (N, vocabulary), a few rows at a time
    g = d log p[y] / d h = -(p - onehot(y)) W / t   (N, hidden size)

Both are computed outside autograd, which is given a surrogate with the value log p[y] and the gradient g:

    log p[y] + (h - stop_gradient(h)) . g           (N)
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .packing import Pack

CPU_LOGITS, GPU_LOGITS = 1 << 23, 1 << 25
"""How many are computed at once."""


def head_temperature(config: Any, temperature: float) -> float:
    """What the head's output is divided by. Granite divides its logits by a constant, outside the head."""
    return temperature * float(getattr(config, "logits_scaling", 1))


def score(
    wrapped: Any, model: Any, pack: Pack, wanted: Sequence[Sequence[int]], temperature: float = 1.0
) -> tuple[Tensor, Tensor]:
    """The log-probability and entropy of the tokens at the `wanted` positions of each sequence, end to end.

    `model` is the causal language model, whose head must be frozen and plain. `wrapped` is the same inside PEFT and,
    with several processes, DDP, which has to see the forward pass to average the gradients.
    """
    tokens = pack.tokens
    pairs = [(slots[i - 1], slots[i]) for slots, some in zip(pack.slots, wanted, strict=True) for i in some]
    # Sequences that share a token share its score. On a GPU, `unique` would wait for the device.
    unique, inverse = (
        each.to(tokens.device, non_blocking=True) for each in torch.tensor(pairs).unique(dim=0, return_inverse=True)
    )
    outputs = []
    with model.base_model.register_forward_hook(lambda module, arguments, output: outputs.append(output)):
        # An index, since a slice is not contiguous, and a CPU would copy the whole head to multiply with it.
        wrapped(**pack.inputs, use_cache=False, logits_to_keep=unique.new_zeros(1))
    hidden = outputs[0].last_hidden_state.flatten(0, 1)
    hidden = (layout.join(-1, hidden) if (layout := pack.inputs.get("layout")) else hidden)[unique[:, 0]]
    temperature = head_temperature(model.config, temperature)
    logps, entropies, gradients = _head(hidden, model.get_output_embeddings(), tokens[unique[:, 1]], temperature)
    logps = logps + ((hidden - hidden.detach()) * gradients).sum(-1)
    return logps[inverse], entropies[inverse]


@torch.no_grad()
def _head(hidden: Tensor, head: Any, targets: Tensor, temperature: float) -> tuple[Tensor, Tensor, Tensor]:
    """For each row: the target's log-probability, the entropy, and the gradient of the first in the hidden state."""
    rows = max(1, (CPU_LOGITS if hidden.device.type == "cpu" else GPU_LOGITS) // len(head.weight))
    parts = []
    for states, target in zip(hidden.split(rows), targets[:, None].split(rows), strict=True):
        logs = head(states).float().div_(temperature).log_softmax(-1)
        logp = logs.gather(1, target)
        probabilities = logs.exp()
        entropy = -logs.mul_(probabilities).sum(-1)
        # Subtracting before the cast keeps the small gradient of a near-certain token.
        minus_one_hot = probabilities.scatter_(1, target, logp.expm1()).to(head.weight.dtype)
        parts.append((logp[:, 0], entropy, (minus_one_hot @ head.weight).float() / -temperature))
    logps, entropies, gradients = map(torch.cat, zip(*parts, strict=True))
    return logps, entropies, gradients
