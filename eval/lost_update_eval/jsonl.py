"""Files of one JSON object a line, each with a format number."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lost_update_env.errors import BadInput
from lost_update_env.terminal import say

M = TypeVar("M", bound=BaseModel)


def check_format(stored: Any, known: int, where: str) -> dict[str, Any]:
    """`known` is the newest format, and the caller reads every one up to it."""
    if not isinstance(stored, dict) or "format" not in stored:
        raise BadInput(f"{where} is not an object with a format number")
    if stored["format"] not in range(1, known + 1):
        raise BadInput(
            f"{where} has format {stored['format']!r}, and this version reads format {known}"
            + (" at most" if known > 1 else "")
        )
    return stored


def plain_or_gzipped(path: Path) -> Path | None:
    return next((file for file in (path, path.with_name(f"{path.name}.gz")) if file.is_file()), None)


def read_lines(path: Path, known: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object, with its place for error messages. A last line that a kill cut short is passed over."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as stream:
            for number, line in enumerate(stream, 1):
                where = f"{path}, line {number}"
                try:
                    if line.strip():
                        yield where, check_format(json.loads(line), known, where)
                except (json.JSONDecodeError, RecursionError) as error:
                    if line.endswith("\n"):
                        raise BadInput(f"{where} is not JSON: {error}") from error
                    say(f"Passing over {where}, which was cut short.")
    except (OSError, UnicodeError, EOFError, zlib.error) as error:
        raise BadInput(f"cannot read {path}: {error}") from error


def read_models(path: Path, known: int, model: type[M]) -> list[M]:
    found = []
    for where, line in read_lines(path, known):
        try:
            found.append(model.model_validate(line))
        except ValidationError as error:
            first = error.errors()[0]
            raise BadInput(f"{where}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    return found


def as_line(value: dict[str, Any]) -> str:
    return json.dumps(value, separators=(",", ":")) + "\n"


def rewrite(path: Path, values: Iterable[dict[str, Any]]) -> None:
    replace_texts({path: map(as_line, values)})


def replace_text(path: Path, text: str) -> None:
    """A kill or a full disk leaves the old file or the new one."""
    replace_texts({path: [text]})


def replace_texts(texts: Mapping[Path, Iterable[str]]) -> None:
    """Each text comes in pieces. None of the files is replaced until all have been written."""
    partials = {path: path.with_name(f".{path.name}.partial") for path in texts}
    try:
        for path, pieces in texts.items():
            with partials[path].open("w", encoding="utf-8", errors="backslashreplace") as stream:
                stream.writelines(pieces)
        for path, partial in partials.items():
            partial.replace(path)
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)
