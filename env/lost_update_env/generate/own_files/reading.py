"""Reading a user's folder: each file as a document, or with the reason why it is none."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ...edits import Append, Edit, Increase, Set
from ...plain_data import Invalid, mapping_at, text_at
from ...plain_yaml import yaml_data
from ...state.content import clean_text
from ...state.leaves import Document, canonical
from ...text.json_text import as_plain_json, parse_json
from ...text.outline import values_of
from ..documents.fields import fields_of, sensible, spec_of
from ..documents.fixed import DocumentSpec
from ..documents.intents import kinds_for
from ..families import Field
from ..splits import SPLITS
from .written_tasks import WrittenTask, parse_task

MAX_FILES = 10_000
MAX_FILE_BYTES = 64 << 10
"""A model must write the whole document in one turn."""
MAX_TASKS, MAX_TASKS_OF_A_FILE = 2000, 50
FAMILY = "own documents"
SYNTAXES = {
    **dict.fromkeys((".json", ".jsonc"), "json"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
    **dict.fromkeys((".md", ".markdown", ".mdx", ".txt"), "markdown"),
    **dict.fromkeys((".ini", ".cfg", ".conf", ".env", ".properties"), "ini"),
}
"""Any other file is searched for assignments, as TOML is."""
_TASK_FILES, _DIALECT_FILES = ("tasks.yaml", "tasks.yml"), ("dialect.yaml", "dialect.yml")


@dataclass(frozen=True)
class OwnDocument:
    file: Path
    document: Document
    """A JSON object, or the values in a text's outline."""
    fields: list[Field]
    kinds: tuple[type[Edit], ...]
    """The edits that it has the fields for."""
    fingerprint: str
    """The same for documents that the grader takes as equal."""
    place: str | None = None
    """The split that its subfolder names."""
    text: str | None = None
    syntax: str | None = None
    """None for a JSON object, which is graded by its values."""
    tasks: tuple[WrittenTask, ...] = ()
    asked: list[Field] | None = None

    @property
    def name(self) -> str:
        return re.sub(r"[^\w.-]+", "-", self.file.name if self.syntax else self.file.stem)

    def spec(self, size: str) -> DocumentSpec:
        return replace(spec_of(self.document, self.fields, size, FAMILY), asked=self.asked)


class Folder(NamedTuple):
    documents: list[OwnDocument]
    """In the order of their fingerprints."""
    left_out: dict[Path, str]


class _LeftOut(Exception):
    """The file is no document, and nothing is wrong with that."""


def fingerprint(document: Document) -> str:
    return hashlib.sha256(ascii(canonical(document)).encode()).hexdigest()


def read_folder(folder: Path) -> Folder:
    """Raises ValueError, which names every file that is broken."""
    files, left_out = _listed(folder)
    loaded: dict[Path, OwnDocument] = {}
    problems: list[str] = []
    for file in files:
        try:
            if file.name.lower() not in (*_TASK_FILES, *_DIALECT_FILES):
                loaded[file] = _load(file)
        except _LeftOut as reason:
            left_out[file] = str(reason)
        except (ValueError, OSError) as error:
            problems.append(f"{file.relative_to(folder)}: {error}")
    for file in files:
        if file.name.lower() in _TASK_FILES and not problems:
            _add_tasks(file, loaded, left_out)

    places = {file: file.relative_to(folder).parts[0].lower() for file in loaded}
    by_folder = any(place in SPLITS for place in places.values())
    distinct: dict[str, OwnDocument] = {}
    for file, own in loaded.items():
        twin = distinct.get(own.fingerprint)
        if by_folder and places[file] not in SPLITS and own.syntax is None:
            problems.append(f"{file.relative_to(folder)}: it is in none of the folders {', '.join(SPLITS)}")
        elif by_folder and places[file] not in SPLITS:
            left_out[file] = f"it is in none of the folders {', '.join(SPLITS)}"
        elif not (own.tasks or (own.kinds and _has_enough(own.fields))):
            left_out[file] = "it has no task in tasks.yaml, and fewer than two settings or lists to draw one from"
        elif twin and by_folder and twin.place != places[file]:
            problems.append(
                f"{file.relative_to(folder)}: it holds the same document as {twin.file.relative_to(folder)}"
            )
        elif twin:
            left_out[file] = f"it holds the same document as {twin.file.relative_to(folder)}"
            distinct[own.fingerprint] = replace(twin, tasks=twin.tasks + own.tasks)
        else:
            distinct[own.fingerprint] = replace(own, place=places[file] if by_folder else None)
    if problems:
        raise ValueError("\n  ".join([f"{folder} holds files that cannot be used:", *problems]))
    if not distinct:
        reasons = [f"{file.relative_to(folder)}: {reason}" for file, reason in sorted(left_out.items())[:20]]
        raise ValueError("\n  ".join([f"{folder} holds no file that can be played", *reasons]))
    return Folder([distinct[each] for each in sorted(distinct)], dict(sorted(left_out.items())))


def _listed(folder: Path) -> tuple[list[Path], dict[Path, str]]:
    if not folder.is_dir():
        raise ValueError(f"documents must be a folder of files, and {folder} is none")
    files: list[Path] = []
    left_out: dict[Path, str] = {}
    for parent, folders, names in os.walk(folder):
        left_out |= {Path(parent, name): "it is hidden" for name in (*folders, *names) if name[0] == "."}
        folders[:] = [name for name in folders if name[0] != "."]
        files += [Path(parent, name) for name in names if name[0] != "."]
        if len(files) > MAX_FILES:
            raise ValueError(f"{folder} may hold {MAX_FILES:,} files, and holds more")
    return sorted(files), left_out


def _load(file: Path) -> OwnDocument:
    syntax: str | None = SYNTAXES.get(file.suffix.lower(), "toml")
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise _LeftOut(f"it is no plain file of at most {MAX_FILE_BYTES:,} bytes")
    try:
        text = clean_text(file.read_text(encoding="utf-8-sig"))
    except UnicodeError as error:
        raise (ValueError if syntax == "json" else _LeftOut)(f"it is not UTF-8 text: {error}") from None
    if "\0" in text or not text.strip():
        raise _LeftOut("it is binary or empty")
    document: Any = None
    if syntax == "json":
        try:
            document = parse_json(plain := as_plain_json(text))
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno}: {error.msg}") from None
        syntax = "jsonc" if plain != text else None if isinstance(document, dict) else "json"
    document = values_of(text, syntax) if syntax else document
    every = fields_of(document)
    fields = asked = sensible(document, every)
    if syntax is None and not _has_enough(fields):  # the rival, at least, can write anywhere in a JSON object
        fields, asked = every, asked or sensible(document, every, any_string=True)
    # No `Derive`: one setting of a real file is rarely a multiple of another.
    kinds = tuple(kinds_for(asked, (Set, Increase, Append)))
    mark = fingerprint({"text": text} if syntax else document)
    return OwnDocument(file, document, fields, kinds, mark, text=text, syntax=syntax, asked=asked)


def _has_enough(fields: list[Field]) -> bool:
    return sum(field.kind != "boolean" for field in fields) > 1


def _add_tasks(task_file: Path, loaded: dict[Path, OwnDocument], left_out: dict[Path, str]) -> None:
    by_lower_case = {str(file).lower(): file for file in (*left_out, *loaded)}
    with yaml_data(task_file, task_file) as entries:
        if not isinstance(entries or [], list) or len(entries or []) > MAX_TASKS:
            raise Invalid((), f"it must be a list of at most {MAX_TASKS:,} tasks, each starting with `- file:`")
        for number, given in enumerate(entries or []):
            entry = mapping_at((number,), given, ("file", "instruction", "change", "rival"))
            name = text_at((number, "file"), entry.get("file"), 1000)
            file = Path(os.path.normpath(task_file.parent / name.replace("\\", "/")))
            file = file if file in loaded else by_lower_case.get(str(file).lower(), file)
            if file not in loaded:
                raise Invalid(
                    (number, "file"), f"{name} cannot be played: {left_out.get(file, 'there is no such file')}"
                )
            own = loaded[file]
            if len(own.tasks) == MAX_TASKS_OF_A_FILE:
                raise Invalid((number, "file"), f"a file may have {MAX_TASKS_OF_A_FILE} tasks")
            loaded[file] = replace(
                own, tasks=(*own.tasks, parse_task((number,), entry, str(own.text), own.syntax, own.fields))
            )
