"""Reading a user's folder: each file as a document, or with the reason why it is none."""

import os
import re
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from ...edits import Append, Increase, Set
from ...plain_data import Invalid, mapping_at, text_at
from ...plain_yaml import yaml_data
from ...state.content import clean_text
from ...text.json_text import as_plain_json, parse_json
from ...text.outline import outline, patched
from ...text.syntaxes import JSON, JSONC, PLAIN, Syntax, syntax_of
from ..documents.fields import fields_of, sensible
from ..documents.intents import kinds_for
from ..families import Field
from ..splits import SPLITS
from .document import OwnDocument, fingerprint
from .line_tasks import line_tasks
from .secrets import Unmaskable, masked
from .task_file import KEYS, Given, check_all_parse, parse_task

MAX_FILES = 10_000
MAX_FILE_BYTES = 64 << 10
"""A model must write the whole document in one turn."""
MAX_TASKS, MAX_TASKS_OF_A_FILE = 2000, 50
MOST_TRIED = 3
"""Up to so many fields are each tried at once. Among more, an episode draws again if one cannot be changed."""
_TASK_FILES, _DIALECT_FILES = ("tasks.yaml", "tasks.yml"), ("dialect.yaml", "dialect.yml")
_SHARED_THOUGH_HIDDEN = re.compile(
    r"\.(github|gitlab|circleci|vscode|devcontainer|cursor|cursorrules|gitignore|dockerignore|editorconfig|flake8|"
    r"coveragerc|(eslintrc|prettierrc)(\.json|\.ya?ml)?|(gitlab-ci|pre-commit-config|readthedocs|travis)\.ya?ml)"
)
"""Any other hidden file may be private, as `.env` and `.ssh` are."""
_NOT_TO_BE_EDITED = re.compile(r"(?i)licen[cs]e|copying|notice|[.-]lock\b|\.min\.")


class Folder(NamedTuple):
    documents: list[OwnDocument]
    """In the order of their fingerprints."""
    left_out: dict[Path, str]
    fingerprints: frozenset[str]
    """Also of the texts that are left out."""


class _LeftOut(Exception):
    """The file is no document, and the rest of the folder still plays."""


def read_folder(folder: Path) -> Folder:
    """Raises ValueError for a mistake in a task file or in the split."""
    files, left_out = _listed(folder)
    loaded: dict[Path, OwnDocument] = {}
    idle: dict[Path, str] = {}
    for file in files:
        try:
            if file.name.lower() not in (*_TASK_FILES, *_DIALECT_FILES):
                loaded[file], idle[file] = _load(file)
        except (_LeftOut, Unmaskable, OSError) as reason:
            left_out[file] = str(reason)
    for file in files:
        if file.name.lower() in _TASK_FILES:
            _add_tasks(file, loaded, left_out, idle)
    checks = {each for own in loaded.values() for task in own.tasks if task.check for each in task.check.files}
    idle |= dict.fromkeys(checks, "it is a task's check")

    places = {file: file.relative_to(folder).parts[0].lower() for file in loaded}
    by_folder = any(place in SPLITS for place in places.values())
    distinct: dict[str, OwnDocument] = {}
    problems: list[str] = []
    for file, own in loaded.items():
        twin = distinct.get(own.fingerprint)
        if by_folder and places[file] not in SPLITS and own.syntax is None:
            problems.append(f"{file.relative_to(folder)}: it is in none of the folders {', '.join(SPLITS)}")
        elif by_folder and places[file] not in SPLITS:
            left_out[file] = f"it is in none of the folders {', '.join(SPLITS)}"
        elif idle[file] and not own.tasks:
            left_out[file] = idle[file]
        elif twin and by_folder and twin.place != places[file]:
            problems.append(
                f"{file.relative_to(folder)}: it holds the same document as {twin.file.relative_to(folder)}"
            )
        elif twin:
            left_out[file] = f"it holds the same document as {twin.file.relative_to(folder)}"
            if twin.syntax is own.syntax and twin.text == own.text:
                distinct[own.fingerprint] = replace(twin, tasks=twin.tasks + own.tasks)
            elif own.tasks and not twin.tasks:  # a task is about its own file's text
                left_out[twin.file] = f"it holds the same document as {file.relative_to(folder)}"
                distinct[own.fingerprint] = replace(own, place=twin.place)
                del left_out[file]
        else:
            distinct[own.fingerprint] = replace(own, place=places[file] if by_folder else None)
    if problems:
        raise ValueError("\n  ".join([f"{folder} holds files that cannot be used:", *problems]))
    if not distinct:
        reasons = [f"{file.relative_to(folder)}: {reason}" for file, reason in sorted(left_out.items())[:20]]
        raise ValueError("\n  ".join([f"{folder} holds no file that can be played", *reasons]))
    marks = frozenset(own.fingerprint for own in loaded.values())
    return Folder([distinct[each] for each in sorted(distinct)], dict(sorted(left_out.items())), marks)


def stamp(folder: Path) -> object:
    """It differs once a file has been written, added or removed."""
    return [(file, file.stat().st_ctime_ns, file.stat().st_size) for file in _listed(folder)[0] if file.exists()]


def _listed(folder: Path) -> tuple[list[Path], dict[Path, str]]:
    if not folder.is_dir():
        raise ValueError(f"documents must be a folder of files, and {folder} is none")
    files: list[Path] = []
    left_out: dict[Path, str] = {}
    for parent, folders, names in os.walk(folder):
        hidden = {name for name in (*folders, *names) if name[0] == "." and not _SHARED_THOUGH_HIDDEN.fullmatch(name)}
        left_out |= {Path(parent, name): "it is hidden" for name in hidden}
        folders[:] = [name for name in folders if name not in hidden]
        files += [Path(parent, name) for name in names if name not in hidden]
        if len(files) > MAX_FILES:
            raise ValueError(f"{folder} may hold {MAX_FILES:,} files, and holds more")
    return sorted(files), left_out


def _load(file: Path) -> tuple[OwnDocument, str]:
    """The document, and why no task is drawn from it, if none is."""
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise _LeftOut(f"it is no plain file of at most {MAX_FILE_BYTES:,} bytes")
    try:
        saved = clean_text(file.read_text(encoding="utf-8-sig"))
    except UnicodeError as error:
        raise _LeftOut(f"it is not UTF-8 text: {error}") from None
    if "\0" in saved or not saved.strip():
        raise _LeftOut("it is binary or empty")
    syntax = syntax_of(file)
    syntax = JSONC if syntax is JSON and as_plain_json(saved) != saved else syntax
    if fault := outline(saved, syntax).error:  # a template, perhaps, which a task of the user's can still play
        idle, syntax = f"it is no valid {syntax.name.upper()}: {fault}", PLAIN
    else:
        idle = "it is a licence or a generated file" if _NOT_TO_BE_EDITED.search(file.name) else ""
    text, secrets = masked(saved, syntax)
    is_object = syntax is JSON and text.lstrip().startswith("{")
    document: Any = parse_json(text) if is_object else outline(text, syntax).settings
    every = fields_of(document)
    fields = sensible(document, every, any_list=syntax.prose or syntax.name in ("patterns", "requirements"))
    if is_object and not fields:
        fields = sensible(document, every, any_string=True)
    if not is_object and len(fields) <= MOST_TRIED:
        fields = [field for field in fields if _can_be_changed(field, text, syntax)]
    draws = () if is_object or idle else line_tasks(text, syntax, bool(fields))
    # No `Derive`: one setting of a real file is rarely a multiple of another.
    kinds = tuple(kinds_for(fields, (Set, Increase, Append)))
    mark = fingerprint(parse_json(saved) if is_object else {"text": saved})  # type: ignore[arg-type]
    own = OwnDocument(file, document, fields, kinds, mark, None, text, None if is_object else syntax)
    idle = idle or ("" if kinds or draws else "it has no task in tasks.yaml, and nothing to draw one from")
    return replace(own, line_tasks=draws, saved=saved, secrets=secrets), idle


def _can_be_changed(field: Field, text: str, syntax: Syntax) -> bool:
    values, [name] = outline(text, syntax).values, field.path
    old = values[name]
    if field.kind == "strings":
        new: Any = [*old, *(old[:1] or ["a"])]
    else:
        new = not old if field.kind == "boolean" else old * 2 + type(old)(1)
    return patched(text, syntax, values | {name: new}) != text


def _add_tasks(
    task_file: Path, loaded: dict[Path, OwnDocument], left_out: dict[Path, str], idle: dict[Path, str]
) -> None:
    by_lower_case = {str(file).lower(): file for file in (*left_out, *loaded)}
    changes: dict[Path, list[Given]] = {}
    with yaml_data(task_file, task_file) as entries:
        if not isinstance(entries or [], list) or len(entries or []) > MAX_TASKS:
            raise Invalid((), f"it must be a list of at most {MAX_TASKS:,} tasks, each starting with `- file:`")
        named, counts = [], Counter({file: len(own.tasks) for file, own in loaded.items()})
        for number, given in enumerate(entries or []):
            entry = mapping_at((number,), given, (*KEYS, "leave_out"))
            if "leave_out" in entry:
                if len(entry) > 1:
                    raise Invalid((number, "leave_out"), "leave_out must be an entry of its own")
                pattern = text_at((number, "leave_out"), entry["leave_out"], 1000)
                beside = (file for file in loaded if file.is_relative_to(task_file.parent))
                unwanted = (file for file in beside if fnmatch(str(file.relative_to(task_file.parent)), pattern))
                idle |= dict.fromkeys(unwanted, f"{task_file.name} says so")
                continue
            name = text_at((number, "file"), entry.get("file"), 1000)
            file = Path(os.path.normpath(task_file.parent / name.replace("\\", "/")))
            file = file if file in loaded else by_lower_case.get(str(file).lower(), file)
            if file not in loaded:
                cause = left_out.get(file, "there is no such file")
                raise Invalid((number, "file"), f"{name} cannot be played: {cause}")
            named.append((number, file, entry))
            counts[file] += 1
            if counts[file] > MAX_TASKS_OF_A_FILE:
                raise Invalid((number, "file"), f"a file may have {MAX_TASKS_OF_A_FILE} tasks")
        for number, file, entry in named:
            task, its_changes = parse_task((number,), entry, loaded[file], task_file.parent)
            loaded[file] = replace(loaded[file], tasks=(*loaded[file].tasks, task))
            changes.setdefault(file, []).extend(its_changes)
        for file, some in changes.items():
            check_all_parse(some, loaded[file])
