"""What a run needs of each GPU's memory, by arithmetic on the model's shape."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig

from lost_update_runtime.adapters import model_class
from lost_update_runtime.model_families import family_of
from lost_update_runtime.tree.logprobs import GPU_LOGITS

from .cards import CONTEXT
from .fallbacks import packs_warm_start, settled_speed
from .recipe import Recipe

SLACK = 1.2
"""A guess at what the allocator takes for each byte of short-lived tensors."""
REGULARISER_TOKENS = 1000
"""In the texts of one step of the KL regulariser, which holds the logits of all of them."""


@dataclass(frozen=True)
class Shape:
    """Counts of numbers. The last three are for one token."""

    config: Any
    weights: int
    adapter: int
    """For each unit of rank."""
    layers: int
    one_layer: int
    """What enters and leaves the linear maps of a layer."""
    keys_and_values: int
    """Of all layers."""
    queries: int
    """Of one layer."""


def shape_of(base: str) -> Shape:
    config = AutoConfig.from_pretrained(base)
    text = config.get_text_config()
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        model = model_class(base, None).from_config(config)
        modules = [each for name, each in model.get_decoder().named_modules() if "layers." in name]
        weights, layers = model.num_parameters(), text.num_hidden_layers
        linear = sum(each.in_features + each.out_features for each in modules if isinstance(each, torch.nn.Linear))
        lora = LoraConfig(r=1, target_modules=family_of(config).lora_targets)
        adapter = get_peft_model(model, lora, low_cpu_mem_usage=True).get_nb_trainable_parameters()[0]
    attention = [each for each in modules if hasattr(each, "num_key_value_groups")]
    queries = [text.num_attention_heads * each.head_dim for each in attention]
    keys = sum(width // each.num_key_value_groups for width, each in zip(queries, attention, strict=True))
    expert = text.hidden_size + (getattr(text, "moe_intermediate_size", None) or 0)
    experts = 3 * expert * (getattr(text, "num_experts_per_tok", None) or 0)
    widest = max(queries, default=text.hidden_size)
    return Shape(config, weights, adapter, layers, linear // layers + experts, 2 * (keys or layers * widest), widest)


class Episode(NamedTuple):
    """The longest, in tokens."""

    prompt: int
    completion: int

    @property
    def tokens(self) -> int:
        return self.prompt + self.completion

    @property
    def usual(self) -> int:
        """For sums over many episodes, few of which are the longest."""
        return self.tokens // 2


class Needs(NamedTuple):
    """In bytes."""

    model: float
    warm_start: float
    """The most that it holds beside the model. vLLM starts only after it."""
    step: float
    """The same for GRPO's rollouts and update."""
    vllm: float
    """Its weights and buffers, without the cache. 0 unless it shares the card."""
    cached_token: float

    def total(self, vllm: float) -> float:
        """With this much given to vLLM."""
        return CONTEXT + self.model + max(self.warm_start, self.step + vllm)

    def left_for_vllm(self, memory: float) -> float:
        return memory - CONTEXT - self.model - self.step


class Update(NamedTuple):
    """One micro-batch, and how it is computed."""

    rollouts: int
    groups: int
    group_size: int
    """The rollouts that may agree up to their last token."""
    shared: int
    """The tokens that a group usually shares."""
    budget: int | None
    packed: bool
    checkpointing: bool


def needs(shape: Shape, recipe: Recipe, args: Any, episode: Episode, rival: Shape | None = None) -> Needs:
    """`args` is the run's GRPOConfig."""
    size = 4 if recipe.dtype == "float32" else 2
    sharded, checkpointing = args.deepspeed_plugin is not None, args.gradient_checkpointing
    speed, _ = settled_speed(recipe, args, shape.config, sharded)
    weights = size * shape.weights
    # An adapter's weight comes with its gradient and Adam's two moments, all in float32.
    model = (weights + 16 * recipe.lora_r * shape.adapter) / (args.world_size if sharded else 1)
    # The base's logits, the policy's, and their gradient, each with a copy.
    phases = [6.0 * size * REGULARISER_TOKENS * shape.config.get_text_config().vocab_size if recipe.anchor else 0]
    warm_start = 0.0
    if recipe.warm_start_steps:
        packed = packs_warm_start(recipe, args, shape.config)
        rows = recipe.warm_start_batch_size if packed else 1
        group = recipe.warm_start_group_size or rows
        # Its transcripts are of different episodes, and share only their tools.
        sft = Update(rows, math.ceil(rows / group), 1, episode.prompt, recipe.token_budget, packed, checkpointing)
        warm_start = max(*phases, update_bytes(shape, size, episode, sft))
    colocated = bool(args.max_steps and args.use_vllm and args.vllm_mode == "colocate")
    if args.max_steps:
        micro, rollouts = args.per_device_train_batch_size, args.generation_batch_size // args.world_size
        groups = math.ceil(rollouts / args.num_generations)
        chunked = (episode.usual, speed.token_budget, speed.pack_update, checkpointing)
        phases.append(update_bytes(shape, size, episode, Update(micro, groups, args.num_generations, *chunked)))
        if args.beta or args.num_iterations > 1:  # TRL scores the whole micro-batch once more, without gradients
            phases.append(size * micro * episode.tokens * shape.one_layer)
        if sharded:  # TRL gathers the whole model to generate with it, or to send it to vLLM
            phases.append(weights)
        if not args.use_vllm and speed.prefix_cache:
            cache = groups * episode.prompt + rollouts * (episode.usual - episode.prompt // 2)
            if recipe.validate_every:  # whose rollouts share no prompt
                cache = max(cache, args.per_device_eval_batch_size * episode.usual)
            phases.append(weights * speed.merge_adapter + size * cache * shape.keys_and_values)
        elif not args.use_vllm:
            phases.append(size * rollouts * episode.usual * (shape.keys_and_values + shape.one_layer))
    split = args.vllm_tensor_parallel_size
    return Needs(
        model + (size * rival.weights if rival else 0),
        SLACK * warm_start,
        SLACK * max(phases),
        CONTEXT + 1.1 * weights / split if colocated else 0,
        size * shape.keys_and_values / split if colocated else 0,
    )


def update_bytes(shape: Shape, size: int, episode: Episode, update: Update) -> float:
    """The peak of one forward and backward pass, beside the weights. `size` is that of a number, in bytes."""
    everything = update.rollouts * episode.tokens
    tokens = min(everything, max(update.budget or everything, episode.tokens))
    kept = shape.config.get_text_config().hidden_size if update.checkpointing else 1.5 * shape.one_layer
    total = size * tokens * (shape.layers * kept + 3 * shape.one_layer) + 3 * 4 * GPU_LOGITS
    if update.packed:
        # Attention copies the keys and values on each rollout's path, and its backward pass widens them to all heads.
        paths = min(everything, update.group_size * tokens + update.rollouts * episode.prompt)
        copies = 2 * shape.queries + shape.keys_and_values * (2 / shape.layers if update.checkpointing else 1)
        # A prefix that several chunks share keeps its keys and values, and their gradients in float32: for Qwen3-8B,
        # 0.44 MB a token.
        prefixes = min(update.groups, update.rollouts // 2, math.ceil(everything / tokens) - 1)
        total += size * paths * copies + (size + 4) * prefixes * update.shared * shape.keys_and_values
    return float(total)
