"""A user's own JSON files, as the starting documents of T0 to T3."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from ..edits import RENAME_SUFFIX, Append, Derive, Edit, Increase, Set
from ..options import Options
from ..state.content import Refusal, compact, parse_content
from ..state.leaves import Document, canonical, leaves, lookup
from .documents import SCALES, DocumentSpec
from .families import Family, Field, Kind
from .splits import SPLITS, split_of

MAX_FILES = 10_000
MAX_FILE_BYTES = 64 << 10
"""A model must write the whole document in one turn."""

_FAMILY = Family("own documents", (), ("name", "count"), (), (), (), ())
_PLAIN_KEY = re.compile(r"[\w-]+")
"""Any other key would make a dotted path in an instruction ambiguous."""


@dataclass(frozen=True)
class OwnDocument:
    file: Path
    document: Document
    fields: list[Field]
    kinds: tuple[type[Edit], ...]
    """The edits that it has the fields for."""
    fingerprint: str
    """The same for documents that the grader takes as equal."""
    place: str | None = None
    """The split that its subfolder names."""

    @property
    def uri(self) -> str:
        return "doc://" + re.sub(r"[^\w.-]+", "-", self.file.stem)

    def spec(self, size: str) -> DocumentSpec:
        return DocumentSpec(_FAMILY, SCALES[size], self.fields, self.document)


@dataclass(frozen=True)
class Library:
    folder: Path
    splits: dict[str, list[OwnDocument]]

    @cached_property
    def digest(self) -> str:
        contents = compact({split: [[own.uri, own.document] for own in some] for split, some in self.splits.items()})
        return hashlib.sha256(contents.encode()).hexdigest()[:16]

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
                longest = max(range(len(documents)), key=lambda index: len(compact(documents[index].document)))
                yield from SPLITS[split][(longest - SPLITS[split].start) % len(documents) :: len(documents)][:count]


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


@cache
def _library(folder: Path, digest: str | None, unsplit: bool) -> Library:
    documents = _read(folder)
    library = Library(folder, dict.fromkeys(SPLITS, documents) if unsplit else _split_by_content(documents))
    if digest in (None, library.digest):
        return library
    if not unsplit and (earlier := Library(folder, _split_by_rank(documents))).digest == digest:
        return earlier
    raise ValueError(f"the documents in {folder} have changed: their digest was {digest}, and is {library.digest}")


def _split_by_content(documents: list[OwnDocument]) -> dict[str, list[OwnDocument]]:
    """A fifth for test and a tenth of the rest for validation, by each file's own fingerprint.

    Where that leaves validation empty, it plays the training files.
    """
    splits: dict[str, list[OwnDocument]] = {split: [] for split in SPLITS}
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


def _split_by_rank(documents: list[OwnDocument]) -> dict[str, list[OwnDocument]]:
    """The split of format 1, under which one more file moves the others. Only stored runs and episodes get it."""

    def all_but_every(step: int, some: list[OwnDocument]) -> list[OwnDocument]:
        return [own for index, own in enumerate(some) if index % step]

    if documents[0].place:
        splits = {split: [own for own in documents if own.place == split] for split in SPLITS}
    else:
        splits = {"train": all_but_every(5, documents), "validation": [], "test": documents[::5]}
    if not splits["validation"]:
        train = splits["train"]
        splits |= {"train": all_but_every(10, train) or train, "validation": train[::10]}
    return splits


@cache
def _read(folder: Path) -> list[OwnDocument]:
    if not folder.is_dir():
        raise ValueError(f"documents must be a folder of JSON files, and {folder} is none")
    found = (path for path in folder.rglob("*.[jJ][sS][oO][nN]") if not path.is_dir())
    files = sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))
    if len(files) > MAX_FILES:
        raise ValueError(f"{folder} holds {len(files):,} JSON files, and may hold {MAX_FILES:,}")
    if not files:
        raise ValueError(f"{folder} holds no JSON file")
    places = {file: file.relative_to(folder).parts[0].lower() for file in files}
    by_folder = any(place in SPLITS for place in places.values())

    problems: list[str] = []
    distinct: dict[str, OwnDocument] = {}
    for file in files:
        try:
            own = replace(_load(file), place=places[file] if by_folder else None)
            twin = distinct.setdefault(own.fingerprint, own).file
            if by_folder and places[file] not in SPLITS:
                raise ValueError(f"it is in none of the folders {', '.join(SPLITS)}")
            if by_folder and places[twin] != places[file]:
                raise ValueError(f"it holds the same document as {twin.relative_to(folder)}")
        except (ValueError, OSError) as error:
            problems.append(f"{file.relative_to(folder)}: {error}")
    if problems:
        raise ValueError("\n  ".join([f"{folder} holds files that cannot be used:", *problems]))
    return [distinct[fingerprint] for fingerprint in sorted(distinct)]


def _load(file: Path) -> OwnDocument:
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it must be a plain file of at most {MAX_FILE_BYTES:,} bytes")
    try:
        document = parse_content(file.read_text(encoding="utf-8-sig"))
    except Refusal as refusal:
        raise ValueError(refusal.result["message"]) from None
    paths = leaves(document)
    keys = {path[:length] for path in paths for length in range(1, len(path) + 1)}
    # A sibling that looks like a key's renamed form would be taken for it.
    shadowed = {(*key[:-1], stem) for key in keys if (stem := RENAME_SUFFIX.sub("", key[-1])) != key[-1]}
    fields = [Field(path, path[-1], kind) for path in paths if path not in shadowed and (kind := _kind(document, path))]
    contested = [field.kind for field in fields if field.kind != "boolean"]
    if len(contested) < 2:
        raise ValueError("it needs two whole numbers, strings or lists of strings: one for each writer")
    integers = [lookup(document, field.path) for field in fields if field.kind == "integer"]
    possible = {
        Set: bool(integers) or "string" in contested,
        Increase: bool(integers),
        Append: "strings" in contested,
        Derive: len(integers) > 1 and len(contested) > 2 and integers.count(0) < 2,  # 0 times n may change nothing
    }
    fingerprint = hashlib.sha256(ascii(canonical(document)).encode()).hexdigest()
    return OwnDocument(file, document, fields, tuple(kind for kind in possible if possible[kind]), fingerprint)


def _kind(document: Document, path: tuple[str, ...]) -> Kind | None:
    """None for a leaf that neither writer touches, and that the agent must only keep."""
    value = lookup(document, path)
    if not all(map(_PLAIN_KEY.fullmatch, path)):
        return None
    if isinstance(value, list):
        return "strings" if all(isinstance(item, str) for item in value) else None
    if type(value) is int:
        return "integer" if abs(value) < 10**15 else None
    return "boolean" if isinstance(value, bool) else "string" if isinstance(value, str) else None
