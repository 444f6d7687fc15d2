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
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from lost_update_env import TASKS

from .plugins import scenario_modules

_PACKAGES = {f"lost_update_{name}" for name in ("cli", "env", "eval", "runtime", "train")}


def code_digest(files: Iterable[Path], lead: str = "", comments: bool = True) -> str:
    """Of `lead`, of these files, and of the user's own modules that they import, at any depth. Nothing is run.

    Without `comments`, those and the layout of Python code do not count.
    """
    found = [file.resolve() for file in files]
    roots = _own_folders(file.parent for file in found)
    digest = hashlib.sha256(lead.encode())
    for file in found:  # which grows
        if (tree := _parsed(file)) and not comments:
            digest.update(ast.unparse(tree).encode())
        else:
            with suppress(OSError), file.open("rb") as stream:
                hashlib.file_digest(stream, lambda: digest)
        found += [each for each in dict.fromkeys(_imported(tree, file, roots) if tree else ()) if each not in found]
    return digest.hexdigest()


def module_digest(module: str) -> str | None:
    """Whatever its comments. None if there is no such module."""
    spec = find_spec(top := module.partition(".")[0]) or PathFinder.find_spec(top, [str(Path.cwd())])
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    return code_digest(_files_of(module.split("."), [Path(place).parent]), comments=False) if place else None


def python_module(words: list[str]) -> str | None:
    """The one that a command runs as `python -m MODULE`, also behind a launcher such as `uv run`."""
    flag = words.index("-m") if "-m" in words[1:-1] else 0
    return words[flag + 1] if any(Path(word).name.startswith(("python", "uv")) for word in words[:flag]) else None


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
    return code_digest(map(Path, sorted(filter(None, files))), comments=False)


def _parsed(file: Path) -> ast.Module | None:
    with suppress(OSError, SyntaxError, ValueError), file.open("rb") as stream:
        first = stream.readline(200)
        if file.suffix == ".py" or (first.startswith(b"#!") and (b"python" in first or b"uv " in first)):
            return ast.parse(first + stream.read())
    return None


def _imported(tree: ast.Module, file: Path, roots: list[Path]) -> Iterator[Path]:
    """The source also shows the imports inside functions."""
    for node in ast.walk(tree):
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
    return module.partition(".")[0] in _PACKAGES


def _own_folders(first: Iterable[Path]) -> list[Path]:
    """Where an import may find a module, other than among the installed packages."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders = dict.fromkeys(each.resolve() for each in (*first, Path(), *map(Path, sys.path)))
    return [each for each in folders if not any(each.is_relative_to(Path(place).resolve()) for place in installed)]
