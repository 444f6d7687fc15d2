"""Digests of the user's files that a config names. Their contents can change while the config stays the same."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from lost_update_env import Options
from lost_update_env.core.registry import OWN_SCENARIOS
from lost_update_eval.commands import command_words
from lost_update_eval.own_code import code_digest, command_files, module_digest
from lost_update_eval.plugins import scenario_modules
from lost_update_eval.results.changes import fingerprint
from lost_update_eval.results.records import episodes_file
from lost_update_eval.results.runs import Run
from lost_update_eval.results.successes import successes
from lost_update_runtime.weights import CHAT_SETTINGS, adapter_config, model_digest

from .recipe import Recipe, game_mix, tasks_of

Inputs = dict[str, str | None]
"""By what names each. None stands for one that is not on this machine, such as a model of the Hub."""

TOKENIZER_FILES = (
    *("chat_template.jinja", "tokenizer.json", "tokenizer.model", "tokenizer_config.json"),
    *("special_tokens_map.json", "added_tokens.json", "vocab.json", "merges.txt"),
)
_MODEL_FILES = ("config.json", "generation_config.json", "pytorch_model*.bin", CHAT_SETTINGS, *TOKENIZER_FILES)


def training_inputs(recipe: Recipe) -> Inputs:
    models = {"model_name_or_path": recipe.model_name_or_path, "adapter": recipe.adapter, "rival": recipe.frozen_rival}
    found = {key: weights_digest(name) for key, name in models.items() if name}
    if recipe.warm_start_episodes:
        file = episodes_file(Path(recipe.warm_start_episodes))
        found["warm_start_episodes"] = _successes_digest(file.resolve(), file.stat().st_ctime_ns) if file else None
    imitated = recipe.warm_start_mix if recipe.warm_start_steps else ()
    return found | game_inputs(game_mix(recipe).variants, [*tasks_of(recipe), *imitated], recipe.mcp_server)


def game_inputs(variants: Iterable[Options], tasks: Iterable[str], mcp_server: str | None) -> Inputs:
    found: Inputs = {}
    if mcp_server:
        found["mcp_server"] = code_digest(command_files(command_words(mcp_server, "mcp_server")))
    for options in variants:
        if options.dialect_digest:
            found[f"dialect {options.dialect}"] = options.dialect_digest
        if options.documents:
            found["documents"] = options.documents_digest
    if OWN_SCENARIOS.intersection(tasks):
        found |= {f"module {module}": module_digest(module) for module in scenario_modules()}
    return found


def comparable(stored: Inputs, asked: Inputs) -> tuple[Inputs, Inputs]:
    """The two sides for `changes`. An input that was not stored, or whose files are gone, counts as unchanged."""
    now = {key: (asked[key] or was) if key in asked else None for key, was in stored.items()}
    then, now = ({f"the digest of {key}": digest for key, digest in side.items()} for side in (stored, now))
    return then, now


def weights_digest(name: str) -> str | None:
    """Of a local model, adapter or run, with its configs and tokenizer, and an adapter's base if that is local too."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return None
    if (run := Run(folder)).exists():
        return fingerprint(*(weights_digest(str(adapter)) for adapter in run.adapters()))
    config, base = {}, None
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # no adapter, or one that is refused
        config = adapter_config(folder)
        base = Path(config.pop("base_model_name_or_path")).expanduser()
        if isinstance(targets := config["target_modules"], list):
            targets.sort()  # PEFT writes them in the order of a set
    return fingerprint(config, *(_model_files(each) for each in (folder, base) if each and each.is_dir()))


def _model_files(folder: Path) -> dict[str, str | None]:
    files = (file.resolve() for pattern in _MODEL_FILES for file in sorted(folder.glob(pattern)) if file.is_file())
    digests = [_file_digest(file, file.stat().st_ctime_ns) for file in files]
    return {"safetensors": model_digest(str(folder)), "others": fingerprint(*digests)}


@cache
def _file_digest(file: Path, as_of: int) -> str:
    """A sweep's cells share their files, so each is read once, unless it has been written since."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def _successes_digest(file: Path, as_of: int) -> str:
    """Of what a warm start reads, so that a further policy that won nothing makes no difference."""
    try:
        taught = successes(file)
    except ValueError:  # training says why
        taught = []
    return fingerprint(*((each.key, each.dialect_definition, each.messages) for each in taught))
