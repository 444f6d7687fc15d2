"""A digest of a user's code, so that an edited policy, scenario or server is not credited with old episodes."""

import ast
import hashlib
import inspect
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lost_update_env import TASKS

from .plugins import scenario_modules


def code_digest(files: Iterable[Path], lead: str = "") -> str:
    """Of `lead`, of these files, and of the user's own modules that they import, at any depth."""
    found = [file.resolve() for file in files]
    roots = _own_folders(file.parent for file in found)
    digest = hashlib.sha256(lead.encode())
    for file in found:  # which grows
        with suppress(OSError), file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
        found += [each for each in dict.fromkeys(_imported(file, roots)) if each not in found]
    return digest.hexdigest()


def python_module(words: list[str]) -> str | None:
    """The one that a command runs as `python -m MODULE`."""
    return words[words.index("-m") + 1] if "-m" in words[1:-1] and Path(words[0]).name.startswith("python") else None


def command_files(words: list[str]) -> list[Path]:
    """Those that it names, by their path or as a module."""
    files = [Path(word) for word in filter(os.path.isfile, words)]
    module = python_module(words)
    return [*files, *_files_of([*module.split("."), "__main__"], _own_folders(()))] if module else files


def scenario_digest(name: str) -> str:
    """Of the modules that register scenarios, and of those that hold this one's functions and classes."""
    parts = filter(callable, vars(TASKS[name]).values())
    modules = [*map(inspect.getmodule, parts), *map(sys.modules.get, scenario_modules())]
    files = {getattr(each, "__file__", None) for each in modules if each and not _is_ours(each.__name__)}
    return code_digest(map(Path, sorted(filter(None, files))))


def _imported(file: Path, roots: list[Path]) -> Iterator[Path]:
    """Read from its source, which also shows the imports inside functions."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes()))) if file.suffix == ".py" else []
    except (OSError, SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for name in (f"{package}.{alias.name}".strip(".") for alias in node.names):
                if not _is_ours(name):
                    yield from _files_of(name.split("."), file.parents[level - 1 : level] if level else roots)


def _files_of(parts: list[str], roots: Iterable[Path]) -> Iterator[Path]:
    """Those that importing this dotted name would run."""
    for root in roots:
        for length in range(1, len(parts) + 1):
            path = root.joinpath(*parts[:length])
            yield from (each.resolve() for each in (path / "__init__.py", Path(f"{path}.py")) if each.is_file())


def _is_ours(module: str) -> bool:
    return module.startswith("lost_update_")


def _own_folders(first: Iterable[Path]) -> list[Path]:
    """Where an import may find a module, other than among the installed packages."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders = dict.fromkeys(each.resolve() for each in (*first, Path(), *map(Path, sys.path)))
    return [each for each in folders if not any(each.is_relative_to(Path(place).resolve()) for place in installed)]
