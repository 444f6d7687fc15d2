"""The KL regulariser, whose weight is `anchor`. It holds an adapter close to its base model on ordinary text.

The text is the base model's own writing, so no data set is needed. The whole distribution of each next token is
compared, so a few hundred texts go a long way.
"""

from collections.abc import Sequence
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from lost_update_env.generate.vocabulary import TRAINING
from lost_update_runtime.backends import fastest_generate, turn_end
from lost_update_runtime.tree.attention import IMPLEMENTATION
from lost_update_runtime.tree.packing import pack_rows, pack_tree

from .settings.plan import Plan

EVERY = 4
"""The KL term is applied once in this many steps, at as many times its weight."""
TEXTS, TEXTS_IN_A_STEP, TEXTS_AT_ONCE, NEW_TOKENS = 512, 8, 64, 80
ROWS_AT_ONCE = 64
QUESTIONS = (
    *("What is a {}?", "Explain {} and {} to a beginner.", "Write a short story about a {}.", "Give me tips on {}."),
    *("Write a Python function for a {} {}.", "Write a polite email about the {}.", "How does {} differ from {}?"),
    "Hello! Can you help me with my {}?",
)
OPENINGS = ("The {}", "In the {} of", "When a {}", "A {} is", "Last year, the {}", "She", "It was", "Many people")


def _divergence(base: Tensor, policy: Tensor) -> Tensor:
    """KL(base || policy), summed over rows of logits."""
    base, policy = base.float().log_softmax(-1), policy.float().log_softmax(-1)
    return (base.exp() * (base - policy)).sum()


class KlRegulariser:
    """Adds `anchor` times the mean over tokens of KL(base || policy) to the loss."""

    def __init__(self, plan: Plan) -> None:
        self._weight, self._chat, self._seed = plan.recipe.anchor, plan.chat, plan.args.seed
        self._turn = turn_end(plan.chat, plan.weights, NEW_TOKENS)
        self._texts: list[list[int]] = []

    def backward(self, trainer: Any, wrapped: Any) -> None:
        """Adds the KL term's gradient. Call it after each backward pass."""
        step, accelerator, model = trainer.state.global_step, trainer.accelerator, trainer.model
        if step % EVERY or not accelerator.sync_gradients:
            return
        if not self._texts:
            self._texts = self._write(model, min(TEXTS, TEXTS_IN_A_STEP * (trainer.state.max_steps // EVERY + 1)))
        texts = Random(f"anchor {self._seed} {step} {accelerator.process_index}").sample(self._texts, TEXTS_IN_A_STEP)
        pack = (pack_tree if model.config._attn_implementation == IMPLEMENTATION else pack_rows)(texts, model.device)
        slots = sorted({slot for own in pack.slots for slot in own})

        def logits(caller: Any) -> Sequence[Tensor]:
            with accelerator.autocast():
                whole: Tensor = caller(**pack.inputs, use_cache=False).logits
            return torch.split(whole.flatten(0, 1)[slots], ROWS_AT_ONCE)

        with torch.no_grad(), model.disable_adapter():
            base = logits(model)
        # In float32, with all that the backward pass keeps, the whole would take more memory than the update.
        pairs = zip(base, logits(wrapped), strict=True)
        divergence = sum(checkpoint(_divergence, *pair, use_reentrant=False) for pair in pairs) / len(slots)
        accelerator.backward(self._weight * EVERY * divergence)

    def _write(self, model: Any, count: int) -> list[list[int]]:
        """Half are answers in a chat, and half go on from a few words."""
        random, prompts = Random(f"anchor {self._seed}"), []
        for number in range(count):
            text = random.choice(OPENINGS if number % 2 else QUESTIONS).format(*random.sample(TRAINING, 2))
            prompts.append(self._chat.tokenizer.encode(text) if number % 2 else self._chat.question_ids(text))
        texts: list[list[int]] = []
        model.eval()  # or checkpointing would turn the cache off
        gpus = [model.device] if model.device.type == "cuda" else []  # or it would start CUDA on every GPU
        with model.disable_adapter(), torch.random.fork_rng(gpus):
            generate = fastest_generate(model, self._turn, 1.0, drafts=False)
            for first in range(0, count, TEXTS_AT_ONCE):
                some = prompts[first : first + TEXTS_AT_ONCE]
                with torch.autocast(model.device.type, model.dtype, enabled=model.dtype != torch.float32):
                    texts += map(list.__add__, some, generate(some, range(first, first + len(some))))
        model.train()
        return texts


class Regularised:
    """For a subclass of Trainer, ahead of that among its bases."""

    regulariser: KlRegulariser | None = None

    def training_step(self, model: Any, *args: Any, **kwargs: Any) -> Tensor:
        loss: Tensor = super().training_step(model, *args, **kwargs)  # type: ignore[misc]
        if self.regulariser:
            self.regulariser.backward(self, model)
        return loss
