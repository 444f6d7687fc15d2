"""Which of a user's documents an adapter was trained on, so that it is never tested on one of them."""

from pathlib import Path
from typing import Any

from lost_update_env import Options
from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.generate.own_files.library import read_library

from .runs import Run


def _manifest(adapter: Path | None) -> dict[str, Any]:
    return run.read_manifest() if adapter and (run := Run(adapter.resolve().parent)).exists() else {}


def training_digest(adapter: Path | None) -> str | None:
    return _manifest(adapter).get("documents_digest")


def trained_on(adapter: Path | None, now: Options) -> set[str]:
    """The fingerprints that the adapter's run lists. `now` holds the documents that are about to be played."""
    manifest = _manifest(adapter)
    if "trained_on" in manifest or not manifest.get("documents_digest"):
        return set(manifest.get("trained_on", ()))
    # A run that has no list: its folder gives one, for as long as that is unchanged.
    then = Options(documents=manifest["config"]["documents"], documents_digest=manifest["documents_digest"])
    for folder in filter(None, (then.documents, now.documents)):
        try:
            library = read_library(Options(documents=folder, documents_digest=then.documents_digest))
        except ValueError:
            continue
        return {own.fingerprint for own in library.splits["train"]}
    if now.documents and Path(now.documents).resolve() == Path(str(then.documents)).resolve():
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
