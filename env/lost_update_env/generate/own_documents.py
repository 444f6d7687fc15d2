"""A user's own JSON files, as the starting documents of T0 to T3."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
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

    @property
    def uri(self) -> str:
        return "doc://" + re.sub(r"[^\w.-]+", "-", self.file.stem)

    def spec(self, size: str) -> DocumentSpec:
        return DocumentSpec(_FAMILY, SCALES[size], self.fields, self.document)


@dataclass(frozen=True)
class Library:
    splits: dict[str, list[OwnDocument]]
    digest: str

    def pick(self, seed: int) -> OwnDocument:
        documents = self.splits[split_of(seed)]
        return documents[seed % len(documents)]

    def seeds_of_longest(self, count: int) -> Iterator[int]:
        """For each split, `count` seeds that play its longest document."""
        for split, documents in self.splits.items():
            longest = max(range(len(documents)), key=lambda index: len(compact(documents[index].document)))
            yield from SPLITS[split][(longest - SPLITS[split].start) % len(documents) :: len(documents)][:count]


def read_library(folder: str, digest: str | None = None) -> Library:
    """A process reads a folder once. With `digest`, the folder must still hold the same documents."""
    library = _read(Path(folder).expanduser().absolute())
    if digest not in (None, library.digest):
        raise ValueError(f"the documents in {folder} have changed: their digest was {digest}, and is {library.digest}")
    return library


def with_digest(options: Options) -> Options:
    """`options` with `documents_digest` filled in. This reads the folder, and refuses one that cannot be used."""
    if options.documents is None or options.documents_digest:
        return options
    return replace(options, documents_digest=read_library(options.documents).digest)


@cache
def _read(folder: Path) -> Library:
    if not folder.is_dir():
        raise ValueError(f"documents must be a folder of JSON files, and {folder} is none")
    found = (path for path in folder.rglob("*.[jJ][sS][oO][nN]") if not path.is_dir())
    files = sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))
    if len(files) > MAX_FILES:
        raise ValueError(f"{folder} holds {len(files):,} JSON files, and may hold {MAX_FILES:,}")
    places = {file: file.relative_to(folder).parts[0].lower() for file in files}
    by_folder = any(place in SPLITS for place in places.values())

    problems: list[str] = []
    distinct: dict[str, OwnDocument] = {}
    for file in files:
        try:
            own = _load(file)
            twin = distinct.setdefault(own.fingerprint, own).file
            if by_folder and places[file] not in SPLITS:
                raise ValueError(f"it is in none of the folders {', '.join(SPLITS)}")
            if by_folder and places[twin] != places[file]:
                raise ValueError(f"it holds the same document as {twin.relative_to(folder)}")
        except (ValueError, OSError) as error:
            problems.append(f"{file.relative_to(folder)}: {error}")
    if problems:
        raise ValueError("\n  ".join([f"{folder} holds files that cannot be used:", *problems]))

    documents = [distinct[fingerprint] for fingerprint in sorted(distinct)]
    if by_folder:
        splits = {split: [own for own in documents if places[own.file] == split] for split in SPLITS}
    else:
        splits = {"train": _all_but_every(5, documents), "validation": [], "test": documents[::5]}
    if not splits["train"] or not splits["test"]:
        raise ValueError(f"{folder} needs a JSON file for training, and a different one for test")
    if not splits["validation"]:
        train = splits["train"]
        splits |= {"train": _all_but_every(10, train) or train, "validation": train[::10]}
    contents = compact({split: [[own.uri, own.document] for own in some] for split, some in splits.items()})
    return Library(splits, hashlib.sha256(contents.encode()).hexdigest()[:16])


def _all_but_every(step: int, documents: list[OwnDocument]) -> list[OwnDocument]:
    return [own for index, own in enumerate(documents) if index % step]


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
