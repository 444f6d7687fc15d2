"""Python, read by `ast`: the imports, and the constants of modules, classes and signatures. Nothing is run."""

import ast
import warnings
from itertools import takewhile
from typing import Any

from .entries import NOWHERE, REST, Entry, Reading, Span, by_name, child_name, in_brackets, line_list, lines_of

IMPORTS = "imports"


def read_python(text: str) -> Reading:
    try:
        with warnings.catch_warnings(action="ignore"):  # about a user's escape sequences
            module = ast.parse(text)
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno}: {error.msg}") from None
    except MemoryError:  # how the parser reports deep nesting
        raise ValueError("it is nested too deeply") from None
    reader = _Reader(text)
    reader.imports(module)
    reader.body(module.body, "")
    return Reading(by_name([*reader.values, (REST, ("tree", ast.dump(module)))]), reader.entries)


class _Reader:
    """Takes each value that it names out of the tree, so that the tree is left with all the rest."""

    def __init__(self, text: str) -> None:
        self.values: list[tuple[str, Any]] = []
        self.entries: list[Entry] = []
        self._text, self._lines = text, list(lines_of(text.replace("\r", "\n")))

    def imports(self, module: ast.Module) -> None:
        """The first run of them."""
        start = next((place for place, node in enumerate(module.body) if _is_import(node)), len(module.body))
        if run := list(takewhile(_is_import, module.body[start:])):
            future = [getattr(node, "module", "") == "__future__" for node in run]
            if future != sorted(future, reverse=True):
                raise ValueError("an import from __future__ must come first")
            for node in run:
                node.names.sort(key=lambda alias: alias.name)  # type: ignore[attr-defined]
            self.values.append((IMPORTS, list(map(ast.unparse, run))))
            if not any(node.col_offset for node in run):
                self.entries.append(line_list(self._text, IMPORTS, list(map(self._span, run))))
            module.body[start : start + len(run)] = [ast.Pass()]

    def body(self, statements: list[ast.stmt], parent: str) -> None:
        for node in statements:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                    self._value(node.value, child_name(parent, name))
                case ast.ClassDef() if not any(ast.unparse(base).endswith(("Enum", "Flag")) for base in node.bases):
                    self.body(node.body, child_name(parent, node.name))
                case ast.FunctionDef(args=given) | ast.AsyncFunctionDef(args=given):
                    positional = reversed([*given.posonlyargs, *given.args])
                    for argument, default in [
                        *zip(positional, reversed(given.defaults), strict=False),
                        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
                    ]:
                        self._value(default, child_name(child_name(parent, node.name), argument.arg))
                case ast.Expr(value=ast.Call(func=ast.Name(id=name))):
                    self._value(node.value, child_name(parent, name))

    def _value(self, node: ast.expr | None, name: str) -> None:
        match node:
            case ast.Constant(value=str() | int()):
                self.values.append((name, node.value))
                self.entries.append(Entry(name, self._span(node)))
                node.value = node.kind = None
            case ast.List(elts=items) | ast.Tuple(elts=[_, _, *_] as items) if all(map(_is_string, items)):
                self.values.append((name, list(map(ast.literal_eval, items))))
                self.entries.append(in_brackets(self._text, name, self._span(node), NOWHERE, [*map(self._span, items)]))
                node.elts = []
            case ast.Dict():
                for key, value in zip(node.keys, node.values, strict=True):
                    if key and _is_string(key):
                        self._value(value, child_name(name, ast.literal_eval(key)))
            case ast.Call():
                for keyword in node.keywords:
                    self._value(keyword.value, child_name(name, keyword.arg or "**"))

    def _span(self, node: Any) -> Span:
        """`ast` counts columns in bytes."""
        places = (
            (*self._lines[node.lineno - 1], node.col_offset),
            (*self._lines[node.end_lineno - 1], node.end_col_offset),
        )
        return Span(*(start + len(line.encode()[:column].decode(errors="ignore")) for start, line, column in places))


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_string(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
