"""A cell, and what it finished with, in `cell.json`, or until then started with, in `started.json`."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lost_update_env.options import RULES_VERSION
from lost_update_env.terminal import say
from lost_update_eval.jsonl import check_format, replace_text
from lost_update_eval.locks import sole_writer
from lost_update_eval.results.changes import changes
from lost_update_eval.results.continuing import fresh_folder
from lost_update_eval.results.records import EPISODES, episodes_file, read_records

from ..settings.config import Config
from ..settings.inputs import Inputs, comparable
from ..settings.recipe import Recipe

FORMAT = 1
DONE, STARTED = "cell.json", "started.json"
_ADD_EPISODES = ("--out", "--episodes", "--trials", "--tiers", "--batch-size")
"""Flags of `eval` that can change while a folder's episodes go on."""


@dataclass(frozen=True)
class Cell:
    folder: Path
    commands: list[list[str]]
    """The arguments of `lost-update`, one process after the other."""
    config: Config | None = None
    """None for a baseline, which is only scored."""
    inputs: dict[str, Inputs] = field(default_factory=dict)
    """Those of `train`, and those of `eval`."""
    public_name: str = ""
    """The folder's name, with no local path in it."""


def write_marker(cell: Cell, name: str = DONE) -> None:
    marker = {
        "format": FORMAT,
        "commands": cell.commands,
        "config": cell.config and cell.config.flat(),
        "user_keys": sorted(cell.config.user_keys if cell.config else ()),
        "inputs": cell.inputs,
    }
    replace_text(cell.folder / name, json.dumps(marker, indent=1) + "\n")


def finished(cell: Cell) -> bool:
    """As it now stands in the file. A cell that was changed runs again, and its commands then decide what is left."""
    stored = _read_marker(cell.folder)
    if not stored or (stored["commands"], stored["config"]) != (cell.commands, cell.config and cell.config.flat()):
        return False
    return _same_inputs(stored, cell, "train") and _same_inputs(stored, cell, "eval")


def _same_inputs(stored: dict[str, Any], cell: Cell, command: str) -> bool:
    return not changes(*comparable(stored.get("inputs", {}).get(command, {}), cell.inputs.get(command, {})))


def set_aside_other_scores(cell: Cell) -> None:
    """A cell that is now scored in another way, or trains on, keeps its episodes in a folder beside the new ones."""

    def settings(command: list[str]) -> set[str]:
        return {flag for flag in command[2:] if flag.partition("=")[0] not in _ADD_EPISODES}

    folder, config = cell.folder, cell.config
    if not episodes_file(folder):
        return
    if stored := _read_marker(folder) or _read_marker(folder, STARTED):
        trains_on = config and stored["config"] and config.grpo["max_steps"] > stored["config"]["max_steps"]
        alike = settings(stored["commands"][-1]) == settings(cell.commands[-1]) and _same_inputs(stored, cell, "eval")
        unchecked_code = not config and "inputs" not in stored and ":" in cell.commands[-1][1]  # `eval` would refuse it
        if alike and not trains_on and not unchecked_code:
            return
    elif all(record.rules_version == RULES_VERSION for record in read_records(folder)):
        return  # `eval` goes on with them, or says why it cannot
    with sole_writer(folder, "eval"):
        aside = fresh_folder(folder / "earlier-scores")
        for file in (*folder.glob(f"{EPISODES}*"), *folder.glob(DONE)):
            file.rename(aside / file.name)
    say(f"{folder.name} will be scored anew. Its earlier episodes are now in {aside}.")


def as_finished(config: Config, folder: Path, train: list[str]) -> Config:
    """The config that the cell finished with, if nothing but the shipped recipes and defaults has changed since."""
    stored = _read_marker(folder)
    if not stored.get("config") or stored["commands"][0] != train:
        return config
    kept = config.keeping(stored["config"], but=stored.get("user_keys", ()))
    if changes(stored["config"], kept.flat()):
        return config
    if upgraded := changes(stored["config"], config.flat()):
        say(f"{folder.name} finished with an earlier recipe ({upgraded}).")
    return kept


def _read_marker(folder: Path, name: str = DONE) -> dict[str, Any]:
    """Empty unless the cell has that marker, and episodes."""
    file = folder / name
    if not (file.is_file() and episodes_file(folder)):
        return {}
    stored = check_format(json.loads(file.read_bytes()), FORMAT, str(file))
    if stored.get("config"):
        stored["config"] = asdict(Recipe()) | stored["config"]  # it lacks the keys that later versions have added
    return stored
