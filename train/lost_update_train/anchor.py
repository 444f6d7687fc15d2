"""Holding an adapter close to its base model on ordinary text, while it learns the game.

The text is the base model's own writing, so no data set is needed. The whole distribution of each next token is
compared, so a few hundred texts go a long way.
"""

from random import Random
from typing import Any

import torch

from lost_update_env.generate.vocabulary import TRAINING
from lost_update_eval.runtime.backends import Generate, plain_generate, turn_end
from lost_update_eval.runtime.tree.attention import IMPLEMENTATION
from lost_update_eval.runtime.tree.packing import pack_rows, pack_tree
from lost_update_eval.runtime.tree.sampler import Sampler
from lost_update_eval.runtime.tree.support import tree_obstacle

from .settings.plan import Plan

EVERY = 4
"""The KL term is applied, or "pulls", once in this many steps, at as many times its weight."""
TEXTS, TEXTS_IN_A_PULL, TEXTS_AT_ONCE, NEW_TOKENS = 512, 8, 256, 80
QUESTIONS = (
    *("What is a {}?", "Explain {} and {} to a beginner.", "Write a short story about a {}.", "Give me tips on {}."),
    *("Write a Python function for a {} {}.", "Write a polite email about the {}.", "How does {} differ from {}?"),
    "Hello! Can you help me with my {}?",
)
OPENINGS = ("The {}", "In the {} of", "When a {}", "A {} is", "Last year, the {}", "She", "It was", "Many people")


class Anchor:
    """Adds `anchor` times the mean over tokens of KL(base || policy) to the loss."""

    def __init__(self, plan: Plan) -> None:
        self._weight, self._chat, self._seed = plan.recipe.anchor, plan.chat, plan.args.seed
        self._turn = turn_end(plan.chat, plan.weights, NEW_TOKENS)
        self._texts: list[list[int]] = []

    def pull(self, trainer: Any, wrapped: Any) -> None:
        """Adds the KL term's gradient. Call it after each backward pass."""
        step, accelerator, model = trainer.state.global_step, trainer.accelerator, trainer.model
        if step % EVERY or not accelerator.sync_gradients:
            return
        if not self._texts:
            self._texts = self._write(model, min(TEXTS, TEXTS_IN_A_PULL * (trainer.state.max_steps // EVERY + 1)))
        texts = Random(f"anchor {self._seed} {step} {accelerator.process_index}").sample(self._texts, TEXTS_IN_A_PULL)
        pack = (pack_tree if model.config._attn_implementation == IMPLEMENTATION else pack_rows)(texts, model.device)
        slots = sorted({slot for own in pack.slots for slot in own})

        def log_probabilities(caller: Any) -> torch.Tensor:
            with accelerator.autocast():
                logits: torch.Tensor = caller(**pack.inputs, use_cache=False).logits
            return logits.flatten(0, 1)[slots].float().log_softmax(-1)

        with torch.no_grad(), model.disable_adapter():
            base = log_probabilities(model)
        divergence = (base.exp() * (base - log_probabilities(wrapped))).sum(-1).mean()
        accelerator.backward(self._weight * EVERY * divergence)

    def _write(self, model: Any, count: int) -> list[list[int]]:
        """Half are answers in a chat, and half go on from a few words."""
        random, prompts = Random(f"anchor {self._seed}"), []
        for number in range(count):
            text = random.choice(OPENINGS if number % 2 else QUESTIONS).format(*random.sample(TRAINING, 2))
            prompts.append(self._chat.tokenizer.encode(text) if number % 2 else self._chat.question_ids(text))
        texts: list[list[int]] = []
        model.eval()  # or checkpointing would turn the cache off
        with model.disable_adapter(), torch.random.fork_rng():
            generate: Generate = (
                plain_generate(model, self._turn, 1.0)
                if tree_obstacle(model.config)
                else Sampler(model, *self._turn, 1.0, draft_tokens=0)
            )
            for first in range(0, count, TEXTS_AT_ONCE):
                some = prompts[first : first + TEXTS_AT_ONCE]
                with torch.autocast(model.device.type, model.dtype, enabled=model.dtype != torch.float32):
                    texts += map(list.__add__, some, generate(some, range(first, first + len(some))))
        model.train()
        return texts


class Anchored:
    """For a subclass of Trainer, ahead of that among its bases."""

    anchor: Anchor | None = None

    def training_step(self, model: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        loss: torch.Tensor = super().training_step(model, *args, **kwargs)  # type: ignore[misc]
        if self.anchor:
            self.anchor.pull(self, model)
        return loss
