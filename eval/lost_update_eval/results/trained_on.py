"""Which of a user's documents an adapter was trained on, so that it is never tested on one of them."""

import json
from pathlib import Path
from typing import Any

from lost_update_env import Options
from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.generate.own_files.library import read_library

from ..jsonl import check_format, replace_text
from .runs import Run

FORMAT = 1
TRAINED_ON = "trained_on.json"
"""Beside weights that have seen a user's documents, so that it goes wherever they go."""


def _training(adapter: Path | None) -> dict[str, Any]:
    """The manifest of the run that it lies in, unless its own file says that it comes from another."""
    if adapter is None:
        return {}
    if (file := adapter / TRAINED_ON).is_file():
        try:
            return check_format(json.loads(file.read_bytes()), FORMAT, str(file))
        except json.JSONDecodeError as error:
            raise BadInput(f"{file} is not JSON: {error}") from error
    return run.read_manifest() if (run := Run(adapter.resolve().parent)).exists() else {}


def save_trained_on(folder: Path, like: Path) -> None:
    """Notes in `folder` what the adapter at `like` was trained on. Its files are given only by their hashes."""
    digest, seen = training_digest(like), sorted(trained_on(like, Options()))
    if digest or seen:
        stored = {"format": FORMAT, "documents_digest": digest} | ({"trained_on": seen} if seen else {})
        folder.mkdir(parents=True, exist_ok=True)
        replace_text(folder / TRAINED_ON, json.dumps(stored, indent=1) + "\n")


def training_digest(adapter: Path | None) -> str | None:
    return _training(adapter).get("documents_digest")


def trained_on(adapter: Path | None, now: Options) -> set[str]:
    """The fingerprints of the documents that it has seen. `now` holds those that are about to be played."""
    training = _training(adapter)
    if "trained_on" in training or not (digest := training.get("documents_digest")):
        return set(training.get("trained_on", ()))
    # A run that has no list: its folder gives one, for as long as that is unchanged.
    then = training.get("config", {}).get("documents")
    for folder in filter(None, (then, now.documents)):
        try:
            library = read_library(Options(documents=folder, documents_digest=digest))
        except ValueError:
            continue
        return {own.fingerprint for own in library.splits["train"]}
    if now.documents and then and Path(now.documents).resolve() == Path(then).resolve():
        raise BadInput(
            f"{now.documents} has changed since {adapter} was trained on it, and its run does not list the files that "
            "it saw: restore the folder, or name another that holds only new files"
        )
    return set()


def check_unseen(name: str, adapter: Path | None, options: Options, split: str) -> None:
    if options.documents is None or (split == "train" and not options.all_documents):
        return
    with as_bad_input():
        library = read_library(options)
        played = library.documents(split)
    if split == "validation" and played is library.splits["train"] and not options.all_documents:
        return  # the folder has none to spare, and this is how the run itself validated
    seen = trained_on(adapter, options)
    if files := [own.file.name for own in played if own.fingerprint in seen]:
        raise BadInput(
            f"{name} was trained on {len(files)} of these {len(played)} {split} documents, such as {files[0]}"
        )
