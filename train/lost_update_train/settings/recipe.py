"""The settings of a run that are not GRPOConfig's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from lost_update_env import Options
from lost_update_env.core.registry import in_order
from lost_update_env.mixes import GameMix
from lost_update_env.options import OPTIONS, Option

SELF = "self"

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[int, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Mix = dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]]


@dataclass(frozen=True)
class ModelSettings:
    model_name_or_path: str = "Qwen/Qwen3-1.7B"
    adapter: str | None = None
    dtype: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    final_dtype: Literal["float32", "bfloat16"] = "float32"
    """Of the adapter in `final`."""
    lora_r: Positive = 32
    lora_alpha: Positive = 32
    thinking: bool = False
    max_turn_tokens: Positive | None = None


GAME_KEYS = {name: option for name, option in OPTIONS.items() if option.in_training and not option.derived}


def _game_field(option: Option) -> tuple[str, Any, Any]:
    low, high = option.bounds or (None, None)
    if option.mixes:
        return option.name, str | list[str] | Mix, option.default
    return option.name, Annotated[option.kind, Field(ge=low, le=high)], option.default


if TYPE_CHECKING:
    GameSettings = Options
else:
    GameSettings = make_dataclass("GameSettings", map(_game_field, GAME_KEYS.values()), frozen=True, kw_only=True)


@dataclass(frozen=True)
class CurriculumSettings:
    stages: Annotated[list[Mix], Field(min_length=1)] = field(
        default_factory=lambda: [
            {"T0": 1},
            {"T0": 1, "T1": 3},
            {"T0": 1, "T1": 1, "T2": 3},
            {"T0": 1, "T1": 1, "T2": 1, "T3": 4},
        ]
    )
    promote_at: Share | None = 0.8
    demote_drop: Annotated[float, Field(gt=0, le=1)] | None = 0.6
    window: Positive = 128
    stage_max_steps: Positive | None = 60
    focus: Share = 0
    """The share of groups that go to the tasks and variations whose groups have been mixed."""


@dataclass(frozen=True)
class SignalSettings:
    forks: Count = 0
    """The branches that start over, where a failing group with no signal is forked. 0 turns forks off."""
    expert: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    """The weight of the expert's corrections, beside advantages that lie between -1 and 1."""
    expert_steps: Count = 0
    """The first steps, which learn from the expert's corrections alone."""
    turn_cost: Annotated[float, Field(ge=0, lt=0.5)] = 0
    """The share of its score that a spare call costs a rollout, in training alone."""
    most_repeats: Annotated[int, Field(ge=2)] | None = None
    """A training rollout is cut once it has made one turn this often, leaving out retries after a failure."""

    @property
    def has_lessons(self) -> bool:
        return bool(self.forks or self.expert or self.expert_steps)


@dataclass(frozen=True)
class SpeedSettings:
    stop_at_submit: bool = True
    prefix_cache: bool = True
    draft_tokens: Count = 16
    merge_adapter: bool = True
    pack_update: bool = True
    sparse_logits: bool = True
    skip_tied: bool = True
    token_budget: Positive | None = 16384
    cpu_threads: Positive | None = None


@dataclass(frozen=True, kw_only=True)
class Recipe(SpeedSettings, SignalSettings, CurriculumSettings, GameSettings, ModelSettings):
    """All of them, flat. docs/training.md says what each means."""

    documents_digest: str | None = None
    """Pins the files of `documents` and their split. A run that resumes takes its own."""
    log_documents: bool = False
    """Whether transcripts that hold a user's `documents` may go to wandb and other trackers."""

    mcp_server: str | None = None
    """Its tools take the place of `dialect` in GRPO."""
    mcp_tools: str | list[str] | None = None

    rival: str | None = None
    """`SELF`, or a frozen adapter or model."""
    rival_attempts: Positive = 3

    warm_start_steps: Count = 0
    warm_start_batch_size: Positive = 4
    warm_start_group_size: Positive | None = None
    """Transcripts that share their options and dialect, and so their prefix. By default the whole batch."""
    warm_start_sums: Count = 0
    warm_start_learning_rate: Annotated[float, Field(gt=0)] = 1.5e-3
    warm_start_careless: Share = 0.5
    warm_start_mix: Mix = field(default_factory=lambda: {"T0": 2, "T1": 1, "T2": 2, "T3": 5})
    warm_start_episodes: str | None = None
    """An evaluation on training seeds, whose successes take the place of the scripts' transcripts."""
    check_warm_start: bool = True
    """Whether a warm start that diverged, or that wins nothing, ends the run."""

    anchor: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    """The weight of the KL divergence from the base model on ordinary text, in the warm start and in GRPO."""
    validate_every: Count = 25
    validation_episodes: Positive = 50
    card: str = "auto"
    """The GPU to size the run for: `auto`, `none`, or in a dry run a name or a number of GB."""

    @property
    def frozen_rival(self) -> str | None:
        return None if self.rival == SELF else self.rival


def split_settings(values: Mapping[str, Any]) -> tuple[Recipe, dict[str, Any]]:
    """A flat config as its recipe, and the rest, which is GRPOConfig's."""
    own = {each.name for each in fields(Recipe)}
    recipe = Recipe(**{key: value for key, value in values.items() if key in own})
    return recipe, {key: value for key, value in sorted(values.items()) if key not in own}


def game_mix(recipe: Recipe) -> GameMix:
    return GameMix(**{name: getattr(recipe, name) for name in (*GAME_KEYS, "documents_digest")})


def game_options(recipe: Recipe) -> Options:
    """With the heaviest value of each mix."""
    return game_mix(recipe).usual


def tasks_of(recipe: Recipe) -> list[str]:
    return in_order(tier for mix in recipe.stages for tier in mix)
