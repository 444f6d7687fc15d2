"""A folder as releases before text documents read it. Only a stored run or episode gets this, by its digest."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...edits import RENAME_SUFFIX, Append, Derive, Increase, Set
from ...state.content import Refusal, compact, parse_content
from ...state.leaves import leaves, lookup
from ...text.syntaxes import JSON
from ..documents.fields import kind_of, spec_of
from ..documents.fixed import DocumentSpec
from ..families import Field
from ..splits import SPLITS
from .document import FAMILY, OwnDocument, fingerprint
from .reading import MAX_FILE_BYTES
from .secrets import masked

Splits = dict[str, list[OwnDocument]]
_PLAIN_KEY = re.compile(r"[\w-]+")


class StoredDocument(OwnDocument):
    """Any leaf under plain keys can be a task, and takes any word or number."""

    def spec(self, size: str) -> DocumentSpec:
        return spec_of(self.document, self.fields, size, FAMILY, lifelike=False)


def stored_digest(splits: Splits) -> str:
    contents = compact({split: [[f"doc://{own.name}", own.document] for own in some] for split, some in splits.items()})
    return hashlib.sha256(contents.encode()).hexdigest()[:16]


def with_secrets_masked(splits: Splits) -> Splits:
    def safe(own: OwnDocument) -> OwnDocument:
        text, secrets = masked(compact(own.document) + "\n", JSON)
        return replace(own, document=parse_content(text), secrets=secrets)

    return {split: list(map(safe, some)) for split, some in splits.items()}


def read_as_stored(folder: Path) -> list[OwnDocument]:
    """Its JSON objects, in the order of their fingerprints."""
    documents = list(_objects(folder))
    by_folder = any(own.place in SPLITS for own in documents)
    first = {own.fingerprint: own if by_folder else replace(own, place=None) for own in reversed(documents)}
    return [first[each] for each in sorted(first)]


def _objects(folder: Path) -> Iterator[OwnDocument]:
    for file in sorted(folder.rglob("*.[jJ][sS][oO][nN]")):
        parts = file.relative_to(folder).parts
        if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES and not any(part[0] == "." for part in parts):
            with suppress(Refusal, UnicodeError):  # the digest then fits nothing
                yield _load(file, parts[0].lower())


def _load(file: Path, place: str) -> OwnDocument:
    document = parse_content(file.read_text(encoding="utf-8-sig"))
    paths = leaves(document)
    keys = {path[:length] for path in paths for length in range(1, len(path) + 1)}
    shadowed = {(*key[:-1], stem) for key in keys if (stem := RENAME_SUFFIX.sub("", key[-1])) != key[-1]}
    fields = [
        Field(path, path[-1], kind)
        for path in paths
        if path not in shadowed and all(map(_PLAIN_KEY.fullmatch, path)) and (kind := kind_of(lookup(document, path)))
    ]
    contested = [field.kind for field in fields if field.kind != "boolean"]
    integers = [lookup(document, field.path) for field in fields if field.kind == "integer"]
    possible = {
        Set: bool(integers) or "string" in contested,
        Increase: bool(integers),
        Append: "strings" in contested,
        Derive: len(integers) > 1 and len(contested) > 2 and integers.count(0) < 2,  # 0 times n may change nothing
    }
    kinds = tuple(kind for kind in possible if possible[kind])
    return StoredDocument(file, document, fields, kinds, fingerprint(document), place)


def split_by_rank(documents: list[OwnDocument]) -> Splits:
    """The split of format 1, under which one more file moves the others."""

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
