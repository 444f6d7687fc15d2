"""From a sweep's file to its cells, each a folder and the commands that fill it."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from lost_update_env import Options
from lost_update_env.baselines.by_name import script_names
from lost_update_env.core.registry import check_variations, parse_tiers
from lost_update_env.errors import BadInput, as_bad_input, suggestion
from lost_update_env.options import OPTIONS
from lost_update_env.plain_yaml import Word, meant, read_mapping
from lost_update_env.tools.tool_set import resolved
from lost_update_eval.commands import command_words
from lost_update_eval.own_code import module_digest
from lost_update_eval.policies.by_name import PROGRAM, check_name
from lost_update_eval.policy import ENDPOINT
from lost_update_eval.results.runs import Run
from lost_update_eval.workspace.folder import check_playable
from lost_update_runtime.shipped import shipped

from ..run.local_names import public_name
from ..settings.config import find_config, load_config, parse_flags, recipe_names
from ..settings.inputs import Inputs, game_inputs, training_inputs, weights_digest
from ..settings.keys import is_text
from ..settings.plan import check_values
from ..settings.recipe import GAME_KEYS, Recipe, game_options
from ..settings.tool_server import chosen_tools
from .markers import Cell, as_finished

MAX_CELLS = 1000
_IN_A_MODULE = re.compile(r"(?:agent:)?(\w[\w.]*):\w+")


def _lower(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key).lower(): item for key, item in value.items()}
    return value.lower() if isinstance(value, str) else value


def _scoring(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: item if key == "documents" else meant(item) for key, item in _lower(value).items()}


def _tiers(value: Any) -> str:
    return ",".join(parse_tiers(",".join(map(str, value)) if isinstance(value, list) else str(value)))


Fields = Annotated[dict[str, Any], BeforeValidator(_lower)]
Axis = Annotated[list[Any], Field(min_length=1)] | Annotated[dict[str | int, Fields | None], Field(min_length=1)]


class _Seeds(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    tiers: Annotated[str, BeforeValidator(_tiers)] | None = None
    episodes: Annotated[int, Field(ge=1, le=1_000_000)] = 50
    trials: Annotated[int, Field(ge=1, le=1000)] | None = None
    split: Annotated[Literal["test", "validation"], BeforeValidator(_lower)] = "validation"


_OPTION_FIELDS = {name: (option.kind | None, None) for name, option in OPTIONS.items() if not option.derived}
if TYPE_CHECKING:
    _WithOptions = _Seeds
else:
    _WithOptions = create_model("_WithOptions", __base__=_Seeds, **_OPTION_FIELDS | {"rules": (str, Options().rules)})


class Scoring(_WithOptions):
    """Flags of `lost-update eval`. The game defaults to the one that the cell was trained in, under strict rules."""

    temperature: Annotated[float, Field(ge=0, le=100)] | None = None
    batch_size: Annotated[int, Field(ge=1)] | None = None

    def server(self, recipe: Recipe) -> str | None:
        """A cell is scored on the tool server that it was trained on, unless `eval` names a dialect."""
        return None if getattr(self, "dialect", None) else recipe.mcp_server

    def flags_and_inputs(self, recipe: Recipe) -> tuple[tuple[str, ...], Inputs]:
        usual, server, tiers = game_options(recipe), self.server(recipe), self.tiers.split(",") if self.tiers else []
        given: dict[str, Any] = {"size": usual.size, "budget": usual.budget}
        trained = {name: getattr(usual, name) for name, option in GAME_KEYS.items() if option.variation}
        if server:  # it brings its own tools and their answers
            del trained["dialect"], trained["conflict_detail"]
            given |= {"mcp_server": server, "mcp_tools": ",".join(chosen_tools(recipe) or ()) or False}
        given |= {name: value for name, value in trained.items() if value != OPTIONS[name].default}
        given |= self.model_dump(exclude_none=True)
        with as_bad_input():
            options = resolved(Options(**{name: given[name] for name in OPTIONS if name in given}))
            check_variations(tiers, options)
        if server:
            check_playable("mcp_server", command_words(server, "mcp_server"), options, tiers)
        given |= {name: value for name, value in vars(options).items() if name in given}
        flags = {f"--{key.replace('_', '-')}": value for key, value in given.items() if value is not False}
        words = tuple(flag if value is True else f"{flag}={value}" for flag, value in flags.items())
        return words, game_inputs([options], tiers, server)


class SweepFile(BaseModel):
    """docs/training.md describes the keys."""

    model_config = ConfigDict(extra="forbid")

    train: Fields = {}
    grid: Annotated[dict[str, Axis], BeforeValidator(_lower), Field(min_length=1)]
    eval: Annotated[Scoring, BeforeValidator(_scoring)] = Scoring()
    baselines: list[str] = []


def find_sweep(name: str) -> Path:
    for path in (Path(name), shipped("configs") / "sweeps" / f"{name.lower()}.yaml"):
        if path.is_file():
            return path
    names = sorted(path.stem for path in (shipped("configs") / "sweeps").glob("*.yaml"))
    raise BadInput(f"no sweep {name!r}: give a file, or one of {', '.join(names)}.{suggestion(name, names)}")


def read_cells(path: Path, out: Path) -> list[Cell]:
    """Every cell's keys and values are checked here, so that a typo does not surface hours into the sweep."""
    try:
        sweep = SweepFile.model_validate(read_mapping(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{'.'.join(map(str, first['loc'][:2]))} in {path}: {first['msg'].lower()}") from error
    if (count := prod(map(len, sweep.grid.values()))) > MAX_CELLS:
        raise BadInput(f"{path} makes {count:,} cells, and a sweep may have {MAX_CELLS:,}")

    scripts = [policy for policy in sweep.baselines if policy.lower() in script_names()]
    cells: list[Cell] = []
    scorings: dict[tuple[str, ...], Inputs] = {}
    for (name, fields), (shown, _) in zip(_combinations(sweep, str), _combinations(sweep, _public), strict=True):
        run = Run(out / name)
        try:
            train = _train_flags(fields, path.parent, run.folder)
            recipe, _, overrides = parse_flags(train)
            config = load_config(str(recipe), overrides)
            check_values(config)
            _check_batch(config.grpo)
            config = as_finished(config, run.folder, ["train", *train])
            scoring, scored_on = sweep.eval.flags_and_inputs(config.recipe)
            if scripts and sweep.eval.server(config.recipe):
                raise BadInput(f"the script {scripts[0]} does not know the tools of mcp_server: drop that baseline")
        except BadInput as error:
            raise BadInput(f"cell {name} of {path}: {error}") from error
        scorings[scoring] = scored_on
        inputs = {"train": training_inputs(config.recipe), "eval": scored_on}
        adapter = run.best if config.recipe.validate_every and config.grpo["max_steps"] else run.final
        commands = [["train", *train], _eval(str(adapter), scoring, run.folder)]
        cells.append(Cell(run.folder, commands, config, inputs, shown))

    for policy, (number, scoring) in product(sweep.baselines, enumerate(scorings, 1)):
        if PROGRAM in policy:
            raise BadInput("a sweep stores its commands, and a program's may hold a key: score cmd: policies with eval")
        check_name(policy)
        folder = out / f"baseline={_label(policy)}{f',{number}' if len(scorings) > 1 else ''}"
        inputs = {"eval": scorings[scoring] | {"policy": _policy_digest(policy)}}
        cells.append(Cell(folder, [_eval(policy, scoring, folder)], None, inputs))
    names = [cell.folder.name.lower() for cell in cells]
    if twice := [name for name in names if names.count(name) > 1]:
        raise BadInput(f"two cells of {path} would share the folder {twice[0]}: give their values names of their own")
    return cells


def _policy_digest(policy: str) -> str | None:
    """Of a local model's files, or of the code of a function or an agent."""
    name = policy if Path(policy).exists() else policy.rpartition("=")[2]  # without its label
    code = None if name.startswith(ENDPOINT) else _IN_A_MODULE.fullmatch(name)
    return module_digest(code[1]) if code else weights_digest(name)


def _check_batch(grpo: dict[str, Any]) -> None:
    """For one process. GRPOConfig would say the same, but building one claims a GPU."""
    steps = grpo.get("steps_per_generation") or grpo.get("gradient_accumulation_steps", 1)
    batch = grpo.get("generation_batch_size") or grpo.get("per_device_train_batch_size", 8) * steps
    if batch % (group := grpo.get("num_generations", 8)):
        raise BadInput(f"its batch of {batch} rollouts does not divide by num_generations ({group})")


def _combinations(sweep: SweepFile, shown: Callable[[str], str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """An axis lists the values of one field, or names sets of fields. `shown` gives a value its place in a name."""
    axes = [
        [(f"{_label(axis)}={_label(shown(_text(axis, value)))}", {axis: value}) for value in values]
        if isinstance(values, list)
        else [(f"{_label(axis)}={_label(str(name))}", fields or {}) for name, fields in values.items()]
        for axis, values in sweep.grid.items()
    ]
    for choices in product(*axes):
        crossed = [key for _, fields in choices for key in fields]
        if twice := [key for key in crossed if crossed.count(key) > 1]:
            raise BadInput(f"two axes of the grid set {twice[0]}")
        yield ",".join(name for name, _ in choices), sweep.train | {k: v for _, c in choices for k, v in c.items()}


def _train_flags(fields: dict[str, Any], beside: Path, folder: Path) -> list[str]:
    if "config" not in fields:
        raise BadInput("it names no recipe: set `config` under `train`, or in the grid")
    if "output_dir" in fields:
        raise BadInput("output_dir cannot be set: pass --out")
    recipe = str(fields["config"])
    file = find_config(recipe, beside)
    by_name = recipe.lower() in recipe_names() and file == find_config(recipe, Path())
    fields = fields | {"config": recipe if by_name else str(file), "output_dir": str(folder)}
    return [f"--{key}={_text(key, value)}" for key, value in fields.items()]


def _eval(policy: str, scoring: tuple[str, ...], folder: Path) -> list[str]:
    return ["eval", policy, *scoring, f"--out={folder}"]


def _text(key: str, value: Any) -> str:
    """A value as a flag spells it. A finished cell is known by this spelling, in its folder's name and its commands."""
    if isinstance(meant(value), str) or (isinstance(value, Word) and _keeps_spelling(key, value)):
        return str(value)
    return json.dumps(meant(value), default=str)


def _keeps_spelling(key: str, word: Word) -> bool:
    """1e-5 does, being no number to PyYAML, while 1.0e-5 becomes 1e-05."""
    return key == "config" or is_text(key.replace("-", "_")) or isinstance(yaml.safe_load(str(word)), str)


def _public(text: str) -> str:
    """A value with the last part of each path in it. In a list or a map, paths stand between quotes."""
    return '"'.join(map(public_name, text.split('"')))


def _label(text: str) -> str:
    """Safe in a folder's name."""
    return re.sub(r"[^\w.+-]+", "_", text).strip("_")[-60:]
