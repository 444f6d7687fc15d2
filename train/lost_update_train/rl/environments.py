"""Giving TRL the right tool set and prompt for each row, so that one run can mix tiers and scenarios."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from lost_update_env import Options, ToolSet, make_env, opening_messages


def factories(tiers: Iterable[str], options: Options) -> dict[str, Callable[[], ToolSet]]:
    """GRPOTrainer's `environment_factory`. A row's `environment` picks one."""
    return {tier: partial(make_env, tier, **vars(options)) for tier in tiers}


def episode_row(tier: str, seed: int, options: Options) -> dict[str, Any]:
    prompt = opening_messages(env=make_env(tier, **vars(options)))
    return {"prompt": prompt, "environment": tier, "tier": tier, "seed": seed}
