"""Checking a user's dialect or task file, with errors that name the line."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAX_FILE_BYTES = 1 << 20
MAX_VALUES = 100_000
MAX_DEPTH = 8

Place = tuple[str | int, ...]
_TAG = re.compile(r"<(?=[^\s<>]{1,64}>)")
_TAB_AFTER_KEY = re.compile(r"^( *(?:- +)?\w+:)\t+")
_OPENS_A_BLOCK = re.compile(r":\s+[|>][-+0-9]*\s*$")


class Invalid(ValueError):
    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


class Unquoted(str):
    """A value that was written without quotes, and so may be meant as a number or a switch."""


def inert(text: str) -> str:
    """For a prompt: no tag in the result is a control token, and a model reads it as JSON would."""
    return _TAG.sub(r"\\u003c", text)


def typed(value: Any) -> Any:
    """With each unquoted whole number or switch turned into one."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, Unquoted) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    return int(value) if isinstance(value, Unquoted) and re.fullmatch(r"-?[0-9]{1,15}", value) else value


def mapping_at(place: Place, value: object, keys: Collection[str] | None = None) -> dict[str, Any]:
    """With `keys`, it may hold no others, and their letter case does not count."""
    if not isinstance(value, dict):
        raise Invalid(place, f"{_subject(place)} must hold `key: value` pairs")
    if keys is None:
        return value
    found: dict[str, Any] = {}
    for key, item in value.items():
        if key.lower() not in keys:
            raise Invalid((*place, key), f"unknown key {key!r}: choose from {', '.join(keys)}")
        if found.setdefault(key.lower(), item) is not item:
            raise Invalid((*place, key), f"{key} is a duplicate")
    return found


def text_at(place: Place, value: object, most: int, least: int = 1) -> str:
    if not isinstance(value, str) or not least <= len(value) <= most or re.search("[\0\ud800-\udfff]", value):
        raise Invalid(place, f"{_subject(place)} must be text of {least} to {most:,} characters")
    return str(value)


def _subject(place: Place) -> str:
    return next((key for key in reversed(place) if isinstance(key, str)), "an entry" if place else "the file")


@contextmanager
def yaml_file(file: Path) -> Iterator[Any]:
    """The file's data, with every value as text or None. An `Invalid` inside the block gets its name and line."""
    import yaml  # the game needs it only for a user's own files

    lines: dict[Place, int] = {}
    try:
        if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            raise Invalid((), f"it must be a file of at most {MAX_FILE_BYTES:,} bytes")
        text = "\n".join(_without_layout_tabs(file.read_text(encoding="utf-8-sig")))
        root = yaml.compose(text, yaml.BaseLoader)
        yield root and _data(root, (), lines)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise ValueError(f"{file}, line {mark.line + 1 if mark else 1}: {error.problem}") from None
    except (yaml.YAMLError, UnicodeError, OSError, RecursionError) as error:
        raise ValueError(f"{file}: {' '.join(str(error).split())}") from None
    except Invalid as error:
        prefixes = (_folded(error.place[:length]) for length in range(len(error.place), 0, -1))
        line = next((f", line {lines[prefix]}" for prefix in prefixes if prefix in lines), "")
        raise ValueError(f"{file}{line}: {error}") from None


def _without_layout_tabs(text: str) -> Iterator[str]:
    """YAML takes no tab ahead of a key or a value. One in the text of a `|` block stays."""
    opener: int | None = None
    for line in text.split("\n"):
        indent, tabs = (len(line) - len(line.lstrip(each)) for each in (" \t", "\t"))
        if opener is not None and (indent > opener or not line.strip()):
            yield line.replace("\t", "    ", min(tabs, opener + 1))
            continue
        opener = indent + 2 * line.lstrip().startswith("- ") if _OPENS_A_BLOCK.search(line) else None
        yield _TAB_AFTER_KEY.sub(r"\1 ", line[:indent].replace("\t", "    ") + re.sub(r"^-\t", "-   ", line[indent:]))


def _data(node: Any, place: Place, lines: dict[Place, int]) -> Any:
    if len(place) > MAX_DEPTH or len(lines) > MAX_VALUES:  # also through an alias
        raise Invalid(place, f"a file may hold {MAX_VALUES:,} values, nested {MAX_DEPTH} deep")
    if node.id == "scalar":
        if node.style:
            return node.value
        return None if node.value.lower() in ("", "~", "null") else Unquoted(node.value)
    found: dict[Any, Any] = {}
    for number, child in enumerate(node.value):
        mark, value = (child, child) if node.id == "sequence" else child
        key = number if node.id == "sequence" else mark.value if mark.id == "scalar" else "?"
        lines[_folded((*place, key))] = mark.start_mark.line + 1
        if key in found:
            raise Invalid((*place, key), f"{key} is a duplicate")
        found[key] = _data(value, (*place, key), lines)
    return list(found.values()) if node.id == "sequence" else found


def _folded(place: Place) -> Place:
    return tuple(key.lower() if isinstance(key, str) else key for key in place)
