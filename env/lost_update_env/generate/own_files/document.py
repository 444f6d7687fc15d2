"""One of a user's files, as the game plays it."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from ...edits import Edit
from ...state.leaves import Document, canonical
from ...text.syntaxes import Syntax
from ..documents.fields import spec_of
from ..documents.fixed import DocumentSpec
from ..families import Field
from .line_tasks import Draw
from .written_tasks import WrittenTask

FAMILY = "own documents"


@dataclass(frozen=True)
class OwnDocument:
    file: Path
    document: Document
    """A JSON object, or the values in a text's outline."""
    fields: list[Field]
    """Those that a task or the rival may change."""
    kinds: tuple[type[Edit], ...]
    """The edits that it has the fields for."""
    fingerprint: str
    """Of the file as it is saved. The same for documents that the grader takes as equal."""
    place: str | None = None
    """The split that its subfolder names."""
    text: str | None = None
    """With its secrets masked."""
    syntax: Syntax | None = None
    """None for a JSON object, which is graded by its values."""
    tasks: tuple[WrittenTask, ...] = ()
    line_tasks: tuple[Draw, ...] = ()
    saved: str = field(default="", repr=False)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def name(self) -> str:
        return re.sub(r"[^\w.-]+", "-", self.file.name if self.syntax else self.file.stem)

    def spec(self, size: str) -> DocumentSpec:
        return spec_of(self.document, self.fields, size, FAMILY)


def fingerprint(document: Document) -> str:
    return hashlib.sha256(ascii(canonical(document)).encode()).hexdigest()
