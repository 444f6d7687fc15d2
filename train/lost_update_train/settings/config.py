"""Reading a run's config: a YAML recipe, the recipes that it extends, and flags on top.

TrlParser has no includes, checks no types and accepts a misspelt flag as an abbreviation, so this stands in for it.
"""

import argparse
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lost_update_env import parse_tier
from lost_update_env.errors import BadInput, as_bad_input, suggestion
from lost_update_env.mixes import MIXABLE, at_default_under, weights_of
from lost_update_env.plain_yaml import Word, meant, parse, read_mapping
from lost_update_runtime.shipped import shipped

from .keys import RECIPE_TYPES, config_keys, is_text, type_of
from .recipe import GAME_KEYS, Recipe, game_options, split_settings

# GRPOConfig fields that the recipe sets itself, with what to use in their place.
RESERVED = {
    "chat_template_kwargs": "set `thinking`",
    "eval_steps": "set `validate_every`",
    "eval_strategy": "set `validate_every`",
    "hub_token": "it would be stored with the run, so set HF_TOKEN",
    "ignore_data_skip": "a resumed run must skip the steps that it has taken",
    "load_best_model_at_end": "the best adapter is always kept, in `best`",
    "logging_steps": "every step is logged",
    "logging_strategy": "every step is logged",
    "max_tool_calling_iterations": "set `budget`",
    "model_init_kwargs": "set `dtype`",
    "num_generations_eval": "set `validation_episodes`",
    "num_train_epochs": "set `max_steps`",
    "remove_unused_columns": "the environment reads every column",
    "resume_from_checkpoint": "the same command resumes by itself",
    "save_only_model": "a checkpoint must hold the optimiser to be resumed",
    "shuffle_dataset": "the curriculum picks the episodes",
}
_ANY_CASE = (
    *("card", "dtype", "final_dtype", "loss_type", "lr_scheduler_type", "save_strategy", "scale_rewards", "vllm_mode"),
    *(name for name, option in GAME_KEYS.items() if option.choices and not option.mixes),
)
# Fields of text that people also set as a boolean, with what that means.
_AS_BOOLEAN: dict[str, dict[bool, str | None]] = {
    "fsdp": {False: None},
    "report_to": {False: "none"},
    "save_strategy": {False: "no"},
    "scale_rewards": {False: "none", True: "group"},
}


@dataclass(frozen=True)
class Config:
    recipe: Recipe
    grpo: dict[str, Any]
    """The GRPOConfig fields that were given."""
    shipped_recipe: str | None = None
    """The shipped recipe that was named, or that the user's file extends."""
    user_keys: frozenset[str] = frozenset()
    """The keys that came from a flag or the user's own file."""
    stored_keys: frozenset[str] = frozenset()
    """The keys whose values a run that goes on has kept."""
    fitted_keys: frozenset[str] = frozenset()
    """The keys whose values were fitted to the model or the machine."""

    def is_open(self, key: str) -> bool:
        """Whether the value may be fitted to the model and the machine."""
        return key not in self.user_keys | self.stored_keys

    def having(self, **values: Any) -> "Config":
        recipe, grpo = split_settings(self.flat() | values)
        return replace(self, recipe=recipe, grpo=grpo)

    def keeping(self, stored: Mapping[str, Any], but: Iterable[str]) -> "Config":
        """With a stored config's values wherever these come from a shipped recipe or a default, except for `but`."""
        kept = frozenset({*stored, *self.flat()} - self.user_keys.union(but))
        values = {key: value for key, value in self.flat().items() if key not in kept}
        recipe, grpo = split_settings(values | {key: stored[key] for key in stored.keys() & kept})
        return replace(self, recipe=recipe, grpo=grpo, stored_keys=kept)

    def fitted(self, **values: Any) -> "Config":
        return replace(self.having(**values), fitted_keys=self.fitted_keys.union(values))

    def flat(self) -> dict[str, Any]:
        return asdict(self.recipe) | self.grpo


def parse_flags(argv: list[str], prog: str = "train") -> tuple[str | None, bool, dict[str, Any]]:
    """The config's name, whether this is a dry run, and the overrides."""
    parser = argparse.ArgumentParser(
        prog,
        usage="%(prog)s [--config NAME_OR_PATH] [--dry-run] [--FIELD VALUE ...]",
        epilog=f"FIELD is any field of TRL's GRPOConfig, or one of: {', '.join(RECIPE_TYPES)}. See docs/training.md.",
        allow_abbrev=False,
    )
    parser.add_argument("--config", help=f"a YAML file, or one of: {', '.join(recipe_names())}")
    parser.add_argument("--dry-run", "--dry_run", action="store_true", help="print the config, memory and an episode")
    for name in config_keys():
        flags = dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"])
        parser.add_argument(*flags, nargs="?", default=argparse.SUPPRESS, help=argparse.SUPPRESS)
    namespace, unknown = parser.parse_known_args(argv)
    if unknown:
        word = unknown[0].split("=")[0]
        known = [f"--{name}" for name in (*config_keys(), "config", "dry-run")]
        raise BadInput(f"unknown argument {word}.{suggestion(word, known)}")
    given = vars(namespace)
    name, dry_run = given.pop("config"), given.pop("dry_run")
    return name, dry_run, {key: _flag_value(key, text) for key, text in given.items()}


def _flag_value(key: str, text: str | None) -> Any:
    if text is None:
        if is_text(key):
            raise BadInput(f"--{key} needs a value")
        return Word("true")
    return parse(text, f"--{key}") if text == "null" or text.startswith(("[", "{")) else Word(text)


def shipped_recipes() -> dict[str, Path]:
    folders = (shipped("configs"), shipped("configs") / "experiments")
    return {path.stem: path.resolve() for folder in folders for path in folder.glob("*.yaml")}


def recipe_names() -> list[str]:
    return sorted(shipped_recipes())


def load_config(name: str, overrides: Mapping[str, Any] | None = None, with_trl: bool = True) -> Config:
    """Without `with_trl` it is quick, and GRPOConfig's values other than `seed` are left as they were written."""
    path = find_config(name, Path())
    files, flags = _read(path, (), with_trl), _checked(overrides or {}, "the command line", with_trl)
    values: dict[str, Any] = {"output_dir": f"runs/{path.stem}"} | dict(ChainMap(flags, *files.values()))
    shipped = shipped_recipes().values()
    ours = [file for file in files if file in shipped]
    user_keys = frozenset(flags).union(*(files[file] for file in files if file not in ours))
    if values["output_dir"] in (None, ""):
        raise BadInput("output_dir must name a folder")
    with as_bad_input():
        recipe, grpo = split_settings(_without_clashes(values, user_keys))
        game_options(recipe)
    if meant(grpo.get("push_to_hub")) and recipe.documents and not recipe.log_documents:
        raise BadInput(
            "push_to_hub would upload the run's folder, whose metrics.jsonl quotes your documents: "
            "use `lost-update publish`, or set log_documents"
        )
    return Config(recipe, grpo, ours[0].stem if ours else None, user_keys)


def _without_clashes(values: dict[str, Any], user_keys: frozenset[str]) -> dict[str, Any]:
    """A shipped recipe's mixes give way to what cannot go with them."""
    dialects = weights_of("dialect", values.get("dialect", "default"))
    only_text = values.get("documents") or "json" not in weights_of("format", values.get("format", "json"))
    if only_text and "dialect" in values.keys() - user_keys:
        dialects = {name: n for name, n in dialects.items() if "format" not in at_default_under(name)}
        values = values | {"dialect": dialects}
    # A mix settles that for each of its dialects.
    ruled_out = at_default_under(*dialects) if len(dialects) == 1 else set()
    ruled_out |= {"format", "vocabulary"} if values.get("documents") else set()
    return {key: value for key, value in values.items() if key not in ruled_out - user_keys}


def find_config(name: str, beside: Path) -> Path:
    for path in (beside / name, beside / f"{name}.yaml", shipped_recipes().get(name.lower())):
        if path and path.is_file():
            return path.resolve()
    names = recipe_names()
    raise BadInput(f"no config {name!r}: give a file, or one of {', '.join(names)}.{suggestion(name, names)}")


def _read(path: Path, children: tuple[Path, ...], with_trl: bool) -> dict[Path, dict[str, Any]]:
    """The values of this file, and then of each that it extends."""
    if path in children:
        raise BadInput(f"{path} extends itself")
    values = read_mapping(path)
    parent = values.pop("extends", None)
    inherited = {} if parent is None else _read(find_config(str(parent), path.parent), (*children, path), with_trl)
    return {path: _checked(values, path, with_trl)} | inherited


def _checked(values: Mapping[str, Any], source: object, with_trl: bool) -> dict[str, Any]:
    checked = {}
    for key, value in values.items():
        if key in RESERVED:
            raise BadInput(f"{key} in {source} cannot be set: {RESERVED[key]}")
        if key not in config_keys():
            raise BadInput(f"unknown key {key!r} in {source}.{suggestion(key, [*config_keys(), 'extends'])}")
        try:
            checked[key] = _typed(key, value) if with_trl or key in RECIPE_TYPES or key == "seed" else value
        except ValidationError as error:
            raise BadInput(f"{key} in {source} cannot be {value!r}: {error.errors()[0]['msg'].lower()}") from error
        except ValueError as error:
            raise BadInput(f"{key} in {source}: {error}") from error
    return checked


def _typed(key: str, value: Any) -> Any:
    if key in _AS_BOOLEAN and isinstance(boolean := meant(value), bool):
        value = _AS_BOOLEAN[key].get(boolean, value)
    if key == "card" and isinstance(value, int | float):
        value = str(value)
    if key in _ANY_CASE and isinstance(value, str):
        value = value.lower()
    elif key in MIXABLE and isinstance(value, str | list | dict):
        value = _mix_of_values(key, meant(value))
    elif key == "stages" and isinstance(value, list):
        value = [_mix(stage) for stage in value]
    elif key == "warm_start_mix":
        value = _mix(value)
    value = str(value) if isinstance(value, Word) and is_text(key) else meant(value)
    adapter = type_of(key)
    typed = adapter.dump_python(adapter.validate_python(value), mode="json")
    if isinstance(value, bool) and not isinstance(typed, bool):
        raise ValueError(f"expected a number, not {value}")
    return typed


def _mix_of_values(key: str, given: Any) -> Any:
    """In the form in which it was given, with each value in its usual spelling."""
    weights = weights_of(key, given if isinstance(given, list | dict) else str(given))
    return weights if isinstance(given, dict) else list(weights) if isinstance(given, list) else next(iter(weights))


def _mix(mix: Any) -> dict[str, Any]:
    if not isinstance(mix, dict) or not mix:
        raise ValueError(f"a mix maps tasks to weights, such as {{T0: 1, T1: 3}}, and cannot be {mix!r}")
    tiers = [parse_tier(tier) for tier in mix]
    if twice := [tier for tier in tiers if tiers.count(tier) > 1]:
        raise ValueError(f"the task {twice[0]} is repeated in {mix}")
    return {parse_tier(tier): mix[tier] for tier in sorted(mix, key=parse_tier)}
