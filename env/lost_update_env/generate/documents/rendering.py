"""Writing a generated document as a person would: with comments, blank lines and prose, in one of several styles."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...state.leaves import Document
from ..rng import Rng
from .open import draw_prose

SUFFIXES = {"json": "", "yaml": ".yaml", "markdown": ".md", "toml": ".toml", "jsonc": ".jsonc"}
_NO_BARE_STRING = re.compile(
    r"[-+]?[0-9_]*+\.?[0-9_]*+(?:e[-+]?[0-9]++)?|0[xo]\w+|~|null|true|false|yes|no|on|off|"
    r"[\[{&*!|>%@`'\"#].*|.*: .*|.* #.*",
    re.IGNORECASE,
)
_json = partial(json.dumps, ensure_ascii=False)


def render(document: Document, format: str, title: str, rng: Rng, split: str) -> str:
    writer = _Writer(rng, split)
    if format == "markdown":
        lines = [f"# {title.capitalize()}", "", draw_prose(rng, split), *writer.markdown(document, 2)]
    elif format == "jsonc":
        lines = [f"// {draw_prose(rng, split)}", *writer.jsonc(document, "", "", "")]
    else:
        body = list(writer.yaml(document, "") if format == "yaml" else writer.toml(document, ""))
        lines = [f"# {draw_prose(rng, split)}", "", *(body if body[0] else body[1:])]
    return "\n".join(lines) + "\n"


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_section(value: Any) -> bool:
    return isinstance(value, dict) and bool(value)


class _Writer:
    """One document keeps to one style."""

    def __init__(self, rng: Rng, split: str) -> None:
        self._rng, self._split = rng, split
        self._step = rng.pick(("  ", "  ", "  ", "    "))
        self._comments, self._inline, self._quotes = (rng.pick(each) for each in ((0.05, 0.2), (0, 0.2, 0.8), (0, 0.3)))
        self._flush_lists = rng.chance(0.25)
        self._pair = rng.pick(("- {}: {}", "- {}: {}", "- **{}:** {}", "{}: {}", "**{}**: {}", "| {} | {} |"))
        self._bullet = rng.pick(("-", "-", "*"))

    def _comment(self, lead: str, rarity: int = 1) -> list[str]:
        return [f"{lead} {draw_prose(self._rng, self._split)}"] if self._rng.chance(self._comments / rarity) else []

    def _bare(self, value: Any) -> str:
        bare = isinstance(value, str) and not _NO_BARE_STRING.fullmatch(value) and not self._rng.chance(self._quotes)
        return str(value) if bare else _json(value)

    def yaml(self, section: Document, indent: str, first: str | None = None) -> Iterator[str]:
        """`first` takes the place of the indentation of the first key."""
        for key, value in section.items():
            if first is None:
                if not indent and _is_section(value):
                    yield ""
                yield from self._comment(f"{indent}#")
            head, first = f"{first or indent}{key}:", None
            dash = indent + ("" if self._flush_lists else self._step) + "- "
            if _is_section(value):
                yield head
                yield from self.yaml(value, indent + self._step)
            elif _is_table(value):
                yield head
                for item in value:
                    yield from self.yaml(item, " " * len(dash), dash)
            elif isinstance(value, list) and not self._rng.chance(self._inline / 2):
                yield from [head, *(dash + self._bare(item) for item in value)]
            else:
                yield "".join([f"{head} {self._bare(value)}", *self._comment("  #", 3)])

    def toml(self, section: Document, name: str) -> Iterator[str]:
        for key, value in section.items():
            if not (_is_section(value) or _is_table(value)):
                yield from self._comment("#")
                yield from self._assignment(key, value)
        for key, value in section.items():
            if _is_section(value):
                yield from ["", f"[{name}{key}]", *self.toml(value, f"{name}{key}.")]
            for item in value if _is_table(value) else ():
                yield from ["", f"[[{name}{key}]]"]
                yield from (f"{own} = {_inline_toml(each)}" for own, each in item.items())

    def _assignment(self, key: str, value: Any) -> list[str]:
        if isinstance(value, list) and self._rng.chance(0.6 - self._inline):
            return [f"{key} = [", *(f"{self._step}{_json(item)}," for item in value), "]"]
        return ["".join([f"{key} = {_inline_toml(value)}", *self._comment("  #", 3)])]

    def jsonc(self, value: Any, indent: str, head: str, comma: str) -> Iterator[str]:
        spread = _is_table(value) or (isinstance(value, list) and not self._rng.chance(self._inline))
        if not (spread or _is_section(value)):
            yield "".join([f"{indent}{head}{_json(value)}{comma}", *self._comment(" //", 3)])
            return
        parts = [("", item) for item in value] if spread else [(f"{_json(key)}: ", item) for key, item in value.items()]
        yield f"{indent}{head}{'[' if spread else '{'}"
        for number, (key, item) in enumerate(parts, 1):
            if key:
                yield from self._comment(f"{indent}{self._step}//")
                yield from self.jsonc(item, indent + self._step, key, "," if number < len(parts) else "")
            elif isinstance(item, str):
                yield f"{indent}{self._step}{_json(item)}{',' if number < len(parts) else ''}"
            else:
                yield from self.jsonc(item, indent + self._step, "", "," if number < len(parts) else "")
        yield f"{indent}{']' if spread else '}'}{comma}"

    def markdown(self, section: Document, level: int) -> Iterator[str]:
        plain = {key: value for key, value in section.items() if not (isinstance(value, list) or _is_section(value))}
        if plain:
            yield from ["", "| Setting | Value |", "|---|---|"] if self._pair[0] == "|" else [""]
            yield from (self._pair.format(key, _cell(value)) for key, value in plain.items())
        for key, value in section.items():
            if key in plain:
                continue
            yield from ["", f"{'#' * min(level, 6)} {key}"]
            if self._rng.chance(0.1 + self._comments):
                yield from ["", draw_prose(self._rng, self._split).replace(":", ",")]
            if _is_section(value):
                yield from self.markdown(value, level + 1)
            elif _is_table(value):
                rows = [list(value[0]), ["---"] * len(value[0]), *(map(_cell, item.values()) for item in value)]
                yield from ["", *(f"| {' | '.join(row)} |" for row in rows)]
            else:
                yield from ["", *(f"{self._bullet} {item}" for item in value)]


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else _json(value)


def _inline_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_inline_toml(item)}" for key, item in value.items()) + "}"
    return (
        f"[{', '.join(map(_inline_toml, value))}]" if isinstance(value, list) else _json("" if value is None else value)
    )
