"""A user's own files, split into the starting documents of T0 to T3."""

import hashlib
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from ...options import Options
from ...state.content import compact
from ..splits import SPLITS, split_of
from .as_stored import Splits, read_as_stored, split_by_rank, stored_digest, with_secrets_masked
from .document import OwnDocument
from .reading import Folder, read_folder, stamp

SHOWN_FILES = 20


@dataclass(frozen=True)
class Library:
    folder: Path
    splits: Splits
    left_out: dict[Path, str] = field(default_factory=dict)
    fingerprints: frozenset[str] = frozenset()

    @cached_property
    def digest(self) -> str:
        def identity(own: OwnDocument) -> list[object]:
            return [own.name, own.text, [task.identity for task in own.tasks]]

        contents = compact({split: list(map(identity, some)) for split, some in self.splits.items()})
        return hashlib.sha256(contents.encode()).hexdigest()[:16]

    @cached_property
    def has_text(self) -> bool:
        return any(own.syntax for some in self.splits.values() for own in some)

    @cached_property
    def checks(self) -> list[str]:
        """The commands that its tasks run."""
        tasks = (task for some in self.splits.values() for own in some for task in own.tasks)
        return sorted({shlex.join(task.check.words) for task in tasks if task.check})

    def summary(self, split: str) -> str:
        """Which files a split plays, what is masked in them, and which are no documents."""
        used = sorted(str(own.file.relative_to(self.folder)) for own in self.documents(split))
        others = {own.file for some in self.splits.values() for own in some}
        lines = [f"Playing {len(used)} of {len(others)} documents: {', '.join(_shortened(used))}"]
        reasons = [f"Left out {file.relative_to(self.folder)}: {reason}" for file, reason in self.left_out.items()]
        masks = [
            f"Masked {len(own.secrets)} secret{'s' * (len(own.secrets) > 1)} in {own.file.relative_to(self.folder)}"
            for own in self.documents(split)
            if own.secrets
        ]
        checks = [f"Running a task's check, with your rights: {command}" for command in self.checks]
        return "\n".join([*lines, *_shortened(sorted(masks)), *_shortened(checks), *_shortened(reasons)])

    def documents(self, split: str) -> list[OwnDocument]:
        if not self.splits[split]:
            raise ValueError(
                f"no file of {self.folder} is in the {split} split: add files, or sort them into the subfolders "
                "train and test. To score an agent that was not trained on them, pass --all-documents"
            )
        return self.splits[split]

    def pick(self, seed: int) -> OwnDocument:
        documents = self.documents(split_of(seed))
        return documents[seed % len(documents)]

    def seeds_of_longest(self, count: int) -> Iterator[int]:
        """For each split that has a file, `count` seeds that play its longest document."""
        for split, documents in self.splits.items():
            if documents:
                lengths = [len(own.text or compact(own.document)) for own in documents]
                longest = lengths.index(max(lengths))
                yield from SPLITS[split][(longest - SPLITS[split].start) % len(documents) :: len(documents)][:count]


def _shortened(lines: list[str]) -> list[str]:
    return lines if len(lines) <= SHOWN_FILES else [*lines[:SHOWN_FILES], f"and {len(lines) - SHOWN_FILES:,} more"]


def read_library(options: Options) -> Library:
    """A process reads a folder once. With a digest, it must still hold the same documents, and is split as it was."""
    return _library(
        Path(str(options.documents)).expanduser().absolute(), options.documents_digest, options.all_documents
    )


def with_digest(options: Options, earlier: Iterable[str | None] = ()) -> Options:
    """`options` with `documents_digest` filled in. This reads the folder, and refuses one that cannot be used.

    `earlier` holds the digests of stored runs or episodes. The first that fits the folder is kept, with its split.
    """
    if options.documents is None or options.documents_digest:
        return options
    for digest in filter(None, earlier):
        with suppress(ValueError):
            read_library(stored := replace(options, documents_digest=digest))
            return stored
    return replace(options, documents_digest=read_library(options).digest)


def forget_if_changed(options: Options) -> None:
    """For a process that goes on to another evaluation, and must not play the files as they were."""
    folder = Path(str(options.documents)).expanduser().absolute()
    if folder in _STAMPS and _STAMPS[folder] != stamp(folder):
        for cached in (_read, _read_as_stored, _library):
            cached.cache_clear()


_STAMPS: dict[Path, object] = {}
_read_as_stored = cache(read_as_stored)


@cache
def _read(folder: Path) -> Folder:
    _STAMPS[folder] = stamp(folder)
    return read_folder(folder)


@cache
def _library(folder: Path, digest: str | None, unsplit: bool) -> Library:
    def split(documents: list[OwnDocument]) -> Splits:
        return dict.fromkeys(SPLITS, documents) if unsplit else _split_by_content(documents)

    try:
        documents, left_out, fingerprints = _read(folder)
        library = Library(folder, split(documents), left_out, fingerprints)
        if digest not in (None, library.digest):
            raise ValueError(
                f"the documents in {folder} have changed: their digest was {digest}, and is {library.digest}"
            )
    except ValueError:
        stored = _read_as_stored(folder) if digest else []
        for splits in (split(stored), split_by_rank(stored)) if stored else ():
            if stored_digest(splits) == digest:
                return Library(folder, with_secrets_masked(splits))
        raise
    return library


def _split_by_content(documents: list[OwnDocument]) -> Splits:
    """A fifth for test and a tenth of the rest for validation, by each file's own fingerprint.

    With no file for validation, that plays the training files. With none for training, it is the other way round.
    """
    splits: Splits = {split: [] for split in SPLITS}
    placed_for_validation = any(own.place == "validation" for own in documents)
    for own in documents:
        number = int(own.fingerprint, 16)
        split = own.place or ("train" if number % 5 else "test")
        if split == "train" and not placed_for_validation and number // 5 % 10 == 0:
            split = "validation"
        splits[split].append(own)
    if not splits["train"] and not placed_for_validation:
        splits["train"] = splits["validation"]
    return splits | {"validation": splits["validation"] or splits["train"]}
