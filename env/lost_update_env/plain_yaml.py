"""Reading the YAML that configures a game or a run, as its writer meant it, with errors that name the line.

PyYAML guesses a type from a word's spelling by YAML 1.1: `010` is 8, `no` is false, `2026-12-29` is a date and `1e3` is
text. Here an unquoted word stays as it was written until the type of its field is known.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import BadInput
from .plain_data import Invalid, Place, mapping_at

MAX_FILE_BYTES = 1 << 20
MAX_VALUES = 100_000
MAX_DEPTH = 16

Spellings = dict[str, Callable[[str], Any]]
AS_IN_JSON: Spellings = {r"true|false": json.loads, r"-?[0-9]{1,15}": int}
AS_IN_A_SCHEMA: Spellings = {r"true|false|-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,20})?(e[-+]?[0-9]{1,2})?": json.loads}
ANY_SPELLING: Spellings = {
    r"true|yes|on|false|no|off": lambda word: word in ("true", "yes", "on"),
    r"[-+]?[0-9][0-9_]*": lambda word: int(word.replace("_", "")),
    r"[-+]?0x[0-9a-f]+": lambda word: int(word, 16),
    r"[-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)(e[-+]?[0-9]+)?": lambda word: float(word.replace("_", "")),
    r"[-+]?\.(inf|nan)": lambda word: float(word.replace(".", "")),
}
_TAB_AFTER_KEY = re.compile(r"^( *(?:- +)?\w+:)\t+")
_JSON_EMOJI = re.compile(r"(?<!\\)\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
"""How pasted JSON spells one. YAML takes no surrogates."""
_OPENS_A_BLOCK = re.compile(r"(:|^\s*-)\s+[|>][-+0-9]*(\s+#.*)?\s*$")


class Word(str):
    """A value that was written without quotes."""


def meant(value: Any, spellings: Spellings = ANY_SPELLING) -> Any:
    """With each word that spells a number or a boolean turned into one."""
    if isinstance(value, dict):
        return {key: meant(item, spellings) for key, item in value.items()}
    if isinstance(value, list):
        return [meant(item, spellings) for item in value]
    if not isinstance(value, Word):
        return value
    word = value.lower()
    return next((read(word) for pattern, read in spellings.items() if re.fullmatch(pattern, word)), str(value))


def parse(text: str, source: object) -> Any:
    with yaml_data(text, source) as data:
        return data


def read_mapping(file: Path) -> dict[str, Any]:
    """With its keys in lower case."""
    with yaml_data(file, file) as data:
        return {key.lower(): value for key, value in mapping_at((), data).items()}


@contextmanager
def yaml_data(given: Path | str, source: object) -> Iterator[Any]:
    """The data of a file or a text, with every value as text or None. An `Invalid` inside the block gets its line."""
    import yaml  # the game needs it only for files

    reader = _Reader()
    try:
        text = given if isinstance(given, str) else _text_of(given)
        text = _JSON_EMOJI.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
        data = reader.document(yaml.parse("\n".join(_without_layout_tabs(text)), yaml.CBaseLoader))
        yield data
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(f"{source}, line {line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, UnicodeError, OSError) as error:
        raise BadInput(f"{source}: {' '.join(str(error).split())}") from None
    except Invalid as error:
        prefixes = (_folded(error.place[:length]) for length in range(len(error.place), 0, -1))
        where = next((f", line {reader.lines[prefix]}" for prefix in prefixes if prefix in reader.lines), "")
        raise BadInput(f"{source}{where}: {error}") from None


def _text_of(file: Path) -> str:
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise Invalid((), f"it must be a file of at most {MAX_FILE_BYTES:,} bytes")
    return file.read_text(encoding=json.detect_encoding(file.read_bytes()))


def _without_layout_tabs(text: str) -> Iterator[str]:
    """YAML takes no tab ahead of a key or a value. One in the text of a `|` block stays."""
    opener: int | None = None
    for line in text.split("\n") if "\t" in text else [text]:
        indent, tabs = (len(line) - len(line.lstrip(each)) for each in (" \t", "\t"))
        if opener is not None and (indent > opener or not line.strip()):
            yield line.replace("\t", "    ", min(tabs, opener + 1))
            continue
        opener = (
            indent + 2 * (block[1] == ":" and line.lstrip().startswith("- "))
            if (block := _OPENS_A_BLOCK.search(line))
            else None
        )
        yield _TAB_AFTER_KEY.sub(r"\1 ", line[:indent].replace("\t", "    ") + re.sub(r"^-\t", "-   ", line[indent:]))


class _Reader:
    """Works on the parser's events, so that it stops at the first limit, however much of the file is left."""

    def __init__(self) -> None:
        self.lines: dict[Place, int] = {}
        self._anchored: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def document(self, events: Iterator[Any]) -> Any:
        next(events)
        self._events = events
        if type(next(events)).__name__ == "StreamEndEvent":
            return None
        data = self._value(next(events), ())
        if sum(1 for _ in self._until("StreamEndEvent")) > 1:
            raise Invalid((), "it must hold one YAML document")
        return data

    def _until(self, end: str) -> Iterator[Any]:
        while type(event := next(self._events)).__name__ != end:
            yield event

    def _value(self, event: Any, place: Place) -> Any:
        kind, before = type(event).__name__, self._values
        value, size = self._anchored.get(event.anchor, (None, 0)) if kind == "AliasEvent" else (None, 1)
        self._values += size
        if not size:
            raise Invalid(place, f"not valid YAML: the anchor {event.anchor} must be complete before it is used")
        if len(place) > MAX_DEPTH or self._values > MAX_VALUES:
            raise Invalid(place, f"a file may hold {MAX_VALUES:,} values, nested {MAX_DEPTH} deep")
        if kind == "ScalarEvent":
            quoted = event.style or event.tag == "tag:yaml.org,2002:str"
            value = event.value if quoted else None if event.value.lower() in ("", "~", "null") else Word(event.value)
        elif kind == "SequenceStartEvent":
            value = [self._child(each, (*place, at), each) for at, each in enumerate(self._until("SequenceEndEvent"))]
        elif kind == "MappingStartEvent":
            value = self._mapping(place)
        if event.anchor:
            self._anchored[event.anchor] = (value, self._values - before)
        return value

    def _child(self, first: Any, place: Place, event: Any) -> Any:
        """YAML itself would let the second of two equal keys erase the first."""
        repeated = (folded := _folded(place)) in self.lines
        self.lines[folded] = first.start_mark.line + 1
        if repeated:
            raise Invalid(place, f"{folded[-1]} is a duplicate")
        return self._value(event, place)

    def _mapping(self, place: Place) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key in self._until("MappingEndEvent"):
            if not hasattr(key, "value"):
                raise Invalid(place, "a key must be plain text")
            found[key.value] = self._child(key, (*place, key.value), next(self._events))
        merged = found.pop("<<", [])
        for each in merged if isinstance(merged, list) else [merged]:
            found = mapping_at((*place, "<<"), each) | found
        return found


def _folded(place: Place) -> Place:
    return tuple(key.lower() if isinstance(key, str) else key for key in place)
