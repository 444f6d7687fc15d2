"""The settings whose defaults depend on the model, the card or other settings."""

import json
from collections.abc import Mapping
from typing import Any

from transformers import AutoConfig

from lost_update_env.errors import BadInput
from lost_update_runtime.model_families import family_of
from lost_update_runtime.models import dtype_name, pick_dtype
from lost_update_runtime.weights import Weights

from .cards import Card
from .config import Config
from .fallbacks import settled_speed
from .sizing import flags


def with_precision(config: Config, card: Card | None) -> Config:
    dtype = config.recipe.dtype
    if card and dtype == "auto":  # vLLM's LoRA kernels take no float32
        dtype = "bfloat16" if card.bfloat16 else "float16" if config.grpo.get("use_vllm") else "float32"
    if card and dtype == "bfloat16" and not card.bfloat16 and config.grpo.get("use_vllm"):
        raise BadInput(f"vLLM takes no bfloat16 on {card}: pass --dtype float16")
    name = dtype_name(pick_dtype(dtype, use_cpu=True))
    scaled = {"fp16": True} if name == "float16" else {}  # without loss scaling its gradients would underflow
    given = scaled | config.grpo
    return config.having(**{"bf16": name == "bfloat16" and not given.get("fp16"), "dtype": name} | given)


def with_rates_for(weights: Weights, config: Config) -> tuple[Config, str | None]:
    """A learning rate does not carry from one model to another. One that the user gave stays."""
    family = family_of(AutoConfig.from_pretrained(weights.base))
    values = config.flat()
    highest = dict(zip(("warm_start_learning_rate", "learning_rate"), family.highest_rates, strict=True))
    if not config.recipe.warm_start_steps:
        del highest["warm_start_learning_rate"]
    lowered = {key: rate for key, rate in highest.items() if config.is_open(key) and values.get(key, 0) > rate}
    return config.fitted(**lowered), f"Lowered for {family.name}: {flags(lowered)}." if lowered else None


def with_possible_signals(weights: Weights, config: Config, args: Any) -> tuple[Config, str | None]:
    """One that cannot work is turned off if a shipped recipe asks for it, and refused if the user does."""
    model_config = AutoConfig.from_pretrained(weights.base)
    speed, why = settled_speed(config.recipe, args, model_config, bool(args.deepspeed_plugin))
    lessons, costs = {"forks": 0, "expert": 0, "expert_steps": 0}, {"turn_cost": 0, "most_repeats": None}
    apart = args.multi_objective_aggregation == "normalize_then_sum"
    obstacles: list[tuple[object, Mapping[str, Any]]] = [
        (config.recipe.thinking and "A lesson has no thought, so it would train the model to stop thinking.", lessons),
        (not speed.sparse_logits and " ".join(["Forks and the expert need sparse_logits.", *why]), lessons),
        (config.recipe.mcp_server and "No script knows the tools of mcp_server.", {"expert": 0, "expert_steps": 0}),
        (apart and "normalize_then_sum would make a spare call cost as much as a lost update.", costs),
    ]
    notes = []
    for cause, values in obstacles:
        if cause and (off := {key: value for key, value in values.items() if getattr(config.recipe, key)}):
            shown = flags({key: json.dumps(value) for key, value in off.items()})
            if not all(map(config.is_open, off)):
                raise BadInput(f"pass {shown}. {cause}")
            config = config.fitted(**off)
            notes.append(f"Running with {shown}. {cause}")
    if 0 < args.max_steps <= config.recipe.expert_steps:
        notes.append("Every step learns from the expert alone. For GRPO, raise --max_steps or lower --expert_steps.")
    passes_a_batch = args.steps_per_generation * args.num_iterations
    if config.recipe.expert_steps * args.gradient_accumulation_steps % passes_a_batch:
        raise BadInput("expert_steps must be a multiple of the steps that one batch of rollouts serves")
    return config, "\n".join(notes) or None
