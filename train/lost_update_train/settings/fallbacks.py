"""Turning off the speed-ups that a model or a setting rules out."""

from dataclasses import replace
from typing import Any

from lost_update_env.terminal import say
from lost_update_runtime.tree.support import architecture_obstacle, tree_obstacle

from .recipe import SpeedSettings

STOCK_ROLLOUTS: dict[str, Any] = {"prefix_cache": False, "draft_tokens": 0, "merge_adapter": False}
STOCK_UPDATE: dict[str, Any] = {"pack_update": False, "sparse_logits": False, "skip_tied": False, "token_budget": None}


Obstacle = tuple[object, dict[str, Any]]
"""A reason, or something false where it does not hold, and the settings that it forces."""


def samples_plainly(args: Any) -> bool:
    """Whether only the temperature shapes what is sampled."""
    penalised = args.repetition_penalty != 1
    return not (_is_filtered(args) or _other_generation(args) or penalised or args.vllm_structured_outputs_regex)


def packs_warm_start(speed: SpeedSettings, args: Any, config: Any) -> bool:
    """Whether the warm start computes the prefixes of a batch once."""
    return speed.pack_update and args.deepspeed_plugin is None and not tree_obstacle(config)


def _is_filtered(args: Any) -> bool:
    return bool(args.top_p < 1 or args.top_k or args.min_p)


def _other_generation(args: Any) -> list[str]:
    return sorted((args.generation_kwargs or {}).keys() - {"max_new_tokens", "max_tokens"})


def allowed_speed(speed: SpeedSettings, trainer: Any) -> SpeedSettings:
    """Says once what it turns off, and why."""
    speed, notes = settled_speed(
        speed,
        trainer.args,
        trainer.model.config,
        trainer.is_deepspeed_enabled,
        (trainer.model.get_output_embeddings().weight.requires_grad and "the model's head is trained", STOCK_UPDATE),
        (trainer.aux_loss_enabled and "the model has a load-balancing loss", STOCK_UPDATE),
    )
    for note in notes if trainer.accelerator.is_main_process else ():
        say(note)
    return speed


def settled_speed(
    speed: SpeedSettings, args: Any, config: Any, deepspeed: bool, *more: Obstacle
) -> tuple[SpeedSettings, list[str]]:
    """What is left of `speed` under a GRPOConfig and a model's config, and a note for each cause."""
    filtered, other_generation = _is_filtered(args), _other_generation(args)
    constrained = args.vllm_structured_outputs_regex or "structured_outputs" in other_generation
    obstacles: list[Obstacle] = [
        (deepspeed and "DeepSpeed holds the weights", STOCK_ROLLOUTS | STOCK_UPDATE),
        *more,
        (not deepspeed and architecture_obstacle(config), STOCK_ROLLOUTS | STOCK_UPDATE),
        (not deepspeed and tree_obstacle(config), STOCK_ROLLOUTS | {"pack_update": False}),
        (filtered and "top_p, top_k or min_p is set", STOCK_ROLLOUTS | (STOCK_UPDATE if args.use_vllm else {})),
        (args.repetition_penalty != 1 and "repetition_penalty is set", STOCK_ROLLOUTS),
        (other_generation and f"generation_kwargs sets {', '.join(other_generation)}", STOCK_ROLLOUTS),
        (args.use_transformers_continuous_batching and "continuous batching is on", STOCK_ROLLOUTS),
        (args.cast_lm_head_to_fp32 and "cast_lm_head_to_fp32 is on", STOCK_ROLLOUTS | STOCK_UPDATE),
        (constrained and "output is constrained", STOCK_UPDATE),
        (args.top_entropy_quantile < 1 and "top_entropy_quantile ranks tokens across the batch", STOCK_UPDATE),
        ((args.entropy_coef or args.use_adaptive_entropy) and "the loss has an entropy bonus", STOCK_UPDATE),
        (args.beta != 0 and "with a KL term, zero-variance groups have a gradient too", {"skip_tied": False}),
    ]
    if args.use_vllm:
        speed = replace(speed, **STOCK_ROLLOUTS)
    notes = []
    for reason, stock in obstacles:
        changed = [name for name, value in stock.items() if getattr(speed, name) != value]
        if reason and changed:
            speed = replace(speed, **stock)
            notes.append(f"Taking TRL's stock path for {', '.join(changed)}: {reason}.")
    return speed, notes
