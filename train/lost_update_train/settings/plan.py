"""From a config to everything that a run needs, with every check that can be made before weights are loaded."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig
from trl import GRPOConfig

from lost_update_env import SharedDocument, ToolSet, make_env
from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.generate.own_files.library import read_library
from lost_update_env.terminal import say
from lost_update_eval.results.records import Record
from lost_update_eval.results.successes import successes
from lost_update_eval.software import install_hint, installed
from lost_update_eval.tool_servers.server import ServedTools, ToolServer
from lost_update_runtime.adapters import check_adapter, shifted_base
from lost_update_runtime.chat import EPISODE_THINKING_TOKENS, Chat, Lengths
from lost_update_runtime.gpu import unusable_gpu
from lost_update_runtime.models import context_length, load_chat
from lost_update_runtime.tree.support import tree_obstacle
from lost_update_runtime.vllm_backend import naming_obstacle
from lost_update_runtime.weights import Weights, adapter_config, find_weights

from .cards import AUTO, NONE, Card, named_card, own_card
from .config import Config
from .defaults import with_possible_signals, with_precision, with_rates_for
from .memory import Episode, shape_of
from .recipe import SELF, Recipe, game_mix, game_options, tasks_of
from .sizing import Fit, Sizing
from .tool_server import check_server, served_lengths, started_server

CHOICES = {
    "loss_type": ("bnpo", "cispo", "dapo", "dr_grpo", "grpo", "luspo", "sapo", "vespo"),
    "scale_rewards": ("batch", "group", "none"),
    "importance_sampling_level": ("sequence", "token"),
    "multi_objective_aggregation": ("normalize_then_sum", "sum_then_normalize"),
    "vllm_mode": ("colocate", "server"),
    "vllm_importance_sampling_mode": ("sequence_mask", "sequence_truncate", "token_mask", "token_truncate"),
}
"""TRL would find a wrong one only after loading the model, or in the first step."""

_LAUNCHERS_PRECISION = "ACCELERATE_MIXED_PRECISION"
_LEAST = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 1, "num_generations": 2, "learning_rate": 0}


@dataclass(frozen=True)
class Plan:
    config: Config
    """With nothing left on `auto`."""
    args: Any
    weights: Weights
    chat: Chat
    notes: tuple[str, ...] = ()
    """What was fitted to the model and the machine."""
    fit: Fit | None = None
    teacher: Sequence[Record] = ()
    """The successes among `warm_start_episodes`."""
    server: ToolServer | None = None

    @property
    def recipe(self) -> Recipe:
        return self.config.recipe

    @property
    def environment(self) -> Callable[..., ToolSet]:
        """That of T0 to T3. A scenario brings its own tools."""
        return partial(ServedTools, self.server) if self.server else SharedDocument


def announce(text: str) -> None:
    """Only the first process says it. This works before accelerate has started."""
    if os.environ.get("RANK", "0") == "0":
        say(text)


def make_plan(config: Config, dry_run: bool = False) -> Plan:
    """A dry run may name a card that this machine lacks."""
    card = named_card(config.recipe.card) if config.recipe.card not in (AUTO, NONE) else None
    if card and not dry_run:
        raise BadInput("a run is sized for the GPU that it finds: name a card only with --dry-run")
    if card and config.grpo.get("use_cpu"):
        raise BadInput("--card names a GPU, and this recipe sets use_cpu")
    if not card:
        check_machine(config)
    config = config.having(use_cpu=config.grpo.get("use_cpu", not (card or torch.cuda.is_available())))
    check_values(config)
    card = card or (None if config.grpo["use_cpu"] else own_card())
    config = with_precision(config, card)
    recipe, grpo = config.recipe, dict(config.grpo)
    if recipe.documents:
        with as_bad_input():
            announce(read_library(game_options(recipe)).summary("train"))
    teacher, server = _teacher(recipe), started_server(recipe)
    _arguments(recipe, grpo)  # its complaints need no download

    weights = starting_weights(recipe)
    recipe = _with_rank_of(weights, recipe, config.user_keys)
    _check_rival(recipe, weights)
    if grpo.get("use_vllm") and weights.adapter and (obstacle := naming_obstacle(weights)):
        raise BadInput(f"vLLM cannot take the adapter {recipe.adapter}, since {obstacle}: pass --use_vllm false")
    chat = load_chat(weights, recipe.thinking)
    with as_bad_input():  # a dialect's names may clash with a scenario's own
        mix = game_mix(recipe)
        oracle = served_lengths(server, recipe, chat) if server else chat.oracle_lengths(mix, tasks_of(recipe))
        for tier, options in product(recipe.warm_start_mix if recipe.warm_start_steps else (), mix.variants):
            make_env(tier, **vars(options))
    turn_limit = recipe.max_turn_tokens or chat.turn_limit(oracle)
    recipe = replace(recipe, thinking=chat.thinking, max_turn_tokens=turn_limit)
    roomy = oracle.completion * 5 // 4 + EPISODE_THINKING_TOKENS * recipe.thinking
    grpo["max_completion_length"] = grpo.get("max_completion_length") or roomy
    _check_lengths(recipe, grpo, oracle, context_length(weights))
    if grpo.get("use_vllm"):
        grpo.setdefault("vllm_max_model_length", 2 * oracle.prompt + grpo["max_completion_length"])
    config, rates = with_rates_for(weights, replace(config, recipe=recipe, grpo=dict(sorted(grpo.items()))))
    fit = None
    if card and recipe.card != NONE:
        config, fit = _sized(config, card, weights, Episode(oracle.prompt, grpo["max_completion_length"]))
    args = _arguments(config.recipe, config.grpo)
    config, signals = with_possible_signals(weights, config, args)
    notes = tuple(line for note in (rates, fit, signals) if note for line in str(note).splitlines())
    return Plan(config, args, weights, chat, notes, fit, teacher, server)


def _sized(config: Config, card: Card, weights: Weights, episode: Episode) -> tuple[Config, Fit]:
    recipe = config.recipe
    rival = shape_of(find_weights(recipe.frozen_rival).base) if recipe.frozen_rival else None
    shape = shape_of(weights.base)  # first: while ZeRO-3's arguments exist, every model that is built gets sharded
    args = _arguments(recipe, config.grpo)
    fit = Sizing(config, args, shape, episode, rival).fit(card)
    return config.fitted(**fit.settings), fit


def _with_rank_of(start: Weights, recipe: Recipe, user_keys: Collection[str]) -> Recipe:
    """Training goes on in a starting adapter, so its rank and alpha hold."""
    if start.adapter is None:
        return recipe
    stored = adapter_config(start.adapter)
    own = {"lora_r": stored["r"], "lora_alpha": stored["lora_alpha"]}
    for key, value in own.items():
        if key in user_keys and getattr(recipe, key) != value:
            raise BadInput(
                f"{key} is {getattr(recipe, key)}, but training goes on in the adapter {recipe.adapter}, which has "
                f"{value}: leave {key} out, or pass `--adapter null` to start a new one"
            )
    return replace(recipe, **own)


def _teacher(recipe: Recipe) -> list[Record]:
    if recipe.warm_start_episodes is None:
        return []
    if not recipe.warm_start_steps:
        raise BadInput("warm_start_episodes needs warm_start_steps above 0")
    records = successes(Path(recipe.warm_start_episodes))
    digests = {record.documents_digest for record in records}
    if digests - {None, game_options(recipe).documents_digest}:  # or the run would not know which files it has seen
        raise BadInput(f"{recipe.warm_start_episodes} was played on your own files: set `documents` to the same folder")
    return records


def _under_deepspeed() -> bool:
    return os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true"


def check_machine(config: Config) -> None:
    grpo = config.grpo
    if not grpo.get("use_cpu"):
        check_gpu()
    if grpo.get("fsdp") or os.environ.get("ACCELERATE_USE_FSDP") == "true":
        raise BadInput("FSDP is not supported: to shard the model, launch with configs/accelerate/zero3.yaml")
    if grpo.get("use_vllm") and not installed("vllm"):
        raise BadInput(f"use_vllm is on, but vLLM is not installed: {install_hint('vllm')}, or pass --use_vllm false")
    if grpo.get("use_vllm") and (grpo.get("use_cpu") or not torch.cuda.is_available()):
        raise BadInput("use_vllm is on, but this run has no GPU: pass --use_vllm false")
    if _under_deepspeed() and config.recipe.warm_start_steps and grpo.get("max_steps"):
        raise BadInput(
            "accelerate gives DeepSpeed one trainer in a process: make the warm start with --max_steps 0, "
            "and pass it to another run as --adapter"
        )


def check_gpu() -> None:
    """A machine whose GPU cannot be used must not train on its CPU unasked."""
    if fault := unusable_gpu():
        raise BadInput(f"{fault}. See docs/gpu.md, or pass --config cpu to train without the GPU")


def check_values(config: Config) -> None:
    recipe, grpo = config.recipe, config.grpo
    if grpo.get("max_steps", -1) < (0 if recipe.warm_start_steps else 1):
        raise BadInput("max_steps must be at least 1, or 0 for a run that only makes a warm start")
    if not grpo.get("temperature", 1) > 0:
        raise BadInput("temperature must be above 0, or the rollouts of a group are all the same")
    if recipe.rival is not None and "T1" not in tasks_of(recipe):
        raise BadInput("a model rival plays on T1, and no stage has T1")
    if recipe.anchor and _under_deepspeed():
        raise BadInput("anchor cannot be used while DeepSpeed holds the weights: set it to 0, and use beta")
    if recipe.documents and not recipe.log_documents and grpo.get("log_completions"):
        raise BadInput("log_completions would send your documents to every tracker: set log_documents to allow that")
    if recipe.dtype == "float16" and grpo.get("use_cpu", not torch.cuda.is_available()):
        raise BadInput("training in float16 needs a GPU")
    for name, least in _LEAST.items():
        if not (grpo.get(name, least) or 0) >= least:
            raise BadInput(f"{name} must be at least {least}, not {grpo[name]}")
    for name, choices in CHOICES.items():
        if name in grpo and grpo[name] not in choices:
            raise BadInput(f"unknown {name} {grpo[name]!r}: choose from {', '.join(choices)}")
    check_server(config)


def _check_rival(recipe: Recipe, policy: Weights) -> None:
    if recipe.rival is None:
        return
    if recipe.rival == SELF and _under_deepspeed():
        raise BadInput("the policy cannot be its own rival while DeepSpeed holds its weights")
    weights = policy if recipe.rival == SELF else find_weights(recipe.rival)
    check_adapter(weights)
    if obstacle := tree_obstacle(AutoConfig.from_pretrained(weights.base)):
        raise BadInput(f"{weights.base} cannot be the rival: {obstacle}")


def _check_lengths(recipe: Recipe, grpo: dict[str, Any], oracle: Lengths, context: int) -> None:
    for name, limit, needed, what in (
        ("max_completion_length", grpo["max_completion_length"], oracle.completion, "transcript"),
        ("max_turn_tokens", recipe.max_turn_tokens, oracle.turn, "turn"),
        ("vllm_max_model_length", grpo.get("vllm_max_model_length"), oracle.prompt + oracle.completion, "episode"),
        ("the model's context", context, oracle.prompt + oracle.completion, "episode"),
    ):
        if limit is not None and limit < needed:
            raise BadInput(
                f"{name} is {limit} tokens, and the oracle's longest {what} on these documents takes {needed}"
            )


def _arguments(recipe: Recipe, grpo: dict[str, Any]) -> Any:
    turn_limit = {"max_tokens" if grpo.get("use_vllm") else "max_new_tokens": recipe.max_turn_tokens}
    defaults = {"ddp_find_unused_parameters": False, "dataloader_pin_memory": False}
    fixed = {
        "chat_template_kwargs": {"enable_thinking": recipe.thinking},
        "generation_kwargs": turn_limit | (grpo.get("generation_kwargs") or {}),
        "max_tool_calling_iterations": recipe.budget,
        "shuffle_dataset": False,
        "logging_steps": 1,
        "eval_strategy": "steps" if recipe.validate_every else "no",
        "eval_steps": recipe.validate_every or None,
        "num_generations_eval": 1,
    }
    if "seed" in fixed["generation_kwargs"]:  # type: ignore[operator]
        raise BadInput("generation_kwargs cannot hold a seed: the rollouts of a group would all be the same")
    if recipe.card not in (AUTO, NONE):
        fixed["use_cpu"] = True  # a dry run, for a card that this machine need not have
    if _LAUNCHERS_PRECISION in os.environ:  # transformers would take it wherever `dtype` asks for no autocast
        os.environ[_LAUNCHERS_PRECISION] = "fp16" if grpo.get("fp16") else "bf16" if grpo.get("bf16") else "no"
    try:
        args = GRPOConfig(**defaults | grpo | fixed)
    except (ValueError, TypeError) as error:
        batch = "The batch is per_device_train_batch_size x gradient_accumulation_steps x processes."
        raise BadInput(f"{error} {batch}" if "divisible by `num_generations`" in str(error) else str(error)) from error
    if "per_device_eval_batch_size" not in grpo:  # it takes no gradients, so it plays as many at once as training does
        args.per_device_eval_batch_size = args.generation_batch_size // args.world_size
    if args.n_gpu > 1:
        raise BadInput(
            f"one process sees {args.n_gpu} GPUs: use accelerate launch --num_processes {args.n_gpu}, "
            "or pick one with CUDA_VISIBLE_DEVICES"
        )
    return args


def starting_weights(recipe: Recipe) -> Weights:
    base = find_weights(recipe.model_name_or_path)
    if base.adapter:
        raise BadInput(f"model_name_or_path names an adapter: pass it as `adapter`, with its base model {base.base}")
    if recipe.adapter is None:
        return base
    start = find_weights(recipe.adapter)
    if start.adapter is None:
        raise BadInput(f"adapter {recipe.adapter!r} is a whole model: pass it as `model_name_or_path`")
    if start.base != base.base:
        raise BadInput(
            f"adapter {recipe.adapter!r} was trained on {start.base}, not {base.base}: "
            "pass `--adapter null` to start without it"
        )
    check_adapter(start, to_train=True)
    if recipe.anchor and (reason := shifted_base(start.adapter)):
        raise BadInput(f"anchor cannot be used with the adapter {recipe.adapter}, since {reason}: set it to 0")
    return start
