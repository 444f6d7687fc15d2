"""The commands and the config with which a cell finished, in `cell.json`, or until then started, in `started.json`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lost_update_env.options import RULES_VERSION
from lost_update_env.terminal import say
from lost_update_eval.jsonl import check_format, replace_text
from lost_update_eval.results.changes import changes
from lost_update_eval.results.continuing import fresh_folder
from lost_update_eval.results.records import EPISODES, episodes_file, read_records

from ..settings.config import Config
from ..settings.recipe import Recipe

FORMAT = 1
DONE, STARTED = "cell.json", "started.json"
_ADD_EPISODES = ("--out", "--episodes", "--trials", "--tiers", "--batch-size")
"""Flags of `eval` that can change while a folder's episodes go on."""


def write_marker(folder: Path, commands: list[list[str]], config: Config | None, name: str = DONE) -> None:
    marker = {
        "format": FORMAT,
        "commands": commands,
        "config": config and config.flat(),
        "user_keys": sorted(config.user_keys if config else ()),
    }
    replace_text(folder / name, json.dumps(marker, indent=1) + "\n")


def is_marked(folder: Path, commands: list[list[str]], config: Config | None) -> bool:
    stored = _read_marker(folder)
    return bool(stored) and (stored["commands"], stored["config"]) == (commands, config and config.flat())


def set_aside_other_scores(folder: Path, commands: list[list[str]], config: Config | None) -> None:
    """A cell that is now scored in another way, or trains on, keeps its episodes in a folder beside the new ones."""

    def settings(command: list[str]) -> set[str]:
        return {flag for flag in command[2:] if flag.partition("=")[0] not in _ADD_EPISODES}

    if not episodes_file(folder):
        return
    if stored := _read_marker(folder) or _read_marker(folder, STARTED):
        trains_on = config and stored["config"] and config.grpo["max_steps"] > stored["config"]["max_steps"]
        if settings(stored["commands"][-1]) == settings(commands[-1]) and not trains_on:
            return
    elif all(record.rules_version == RULES_VERSION for record in read_records(folder)):
        return  # `eval` goes on with them, or says why it cannot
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
