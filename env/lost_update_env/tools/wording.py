"""A tool set's class in the words of a dialect.

TRL reads a tool's schema from a method's signature and docstring, and calls it by keyword. So a renamed tool is a
copy of the method, whose parameters themselves have the new names.
"""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from types import FunctionType
from typing import Any, NamedTuple

from ..calls import Result
from ..core.engine import UNUSED
from ..dialects.dialect import TOKEN_ARGUMENT, Dialect, Wording
from ..dialects.shipped import DEFAULT
from ..plain_data import Invalid
from ..state.content import Refusal

Tool = Callable[..., str]
WITH_A_TOKEN = ("update", "delete", "stat")


class Doc(NamedTuple):
    description: str
    arguments: dict[str, str]


def tool_names(kind: type) -> list[str]:
    """Chosen and ordered as TRL does it."""
    methods = inspect.getmembers(kind, inspect.isfunction)
    return [name for name, _ in methods if name[0] != "_" and name not in ("reset", "get_reward")]


def doc_of(tool: Tool) -> Doc:
    description, _, arguments = (inspect.getdoc(tool) or "").partition("Args:")
    meanings = dict(line.strip().partition(": ")[::2] for line in arguments.splitlines())
    names = [name for name in inspect.signature(tool).parameters if name != "self"]
    return Doc(description.strip(), {name: meanings.get(name, "") for name in names})


@lru_cache(maxsize=2048)
def worded(base: Any, dialect: Dialect, hinted: bool, text: bool) -> Any:
    """The subclass of `base` that offers its tools in this dialect, for text documents if `text`. Raises `Invalid`."""
    if dialect is DEFAULT and hinted and not text:
        return base
    tools = {name: getattr(base, name) for name in tool_names(base)}
    standard = {name for name, tool in tools.items() if tool in base.standard_tools}
    members: dict[str, Any] = dict.fromkeys(tools)
    if dialect.style == "edit":
        tools = {name: tool for name, tool in tools.items() if name not in WITH_A_TOKEN} | {"edit": _edit}
    if dialect.token_in:
        tools["update"] = _update_with_token_in_body(dialect)
        members["_body"] = lambda self, content: dialect.split(content)[0]
    # A scenario's own version of a default tool is needed, and so are its words. It takes only the names.
    special = {tool.__name__ for tool in base.standard_tools} & tools.keys() - standard
    wordings = {name: each for name, each in dialect.tools.items() if name in tools and (each or name not in special)}
    offered = []
    for name, tool in tools.items():
        if (wording := wordings.get(name, Wording(name))) is not None:
            doc = _default_doc(name, tool, hinted, text)
            wording = wording._replace(description=None) if name in special else wording
            offered.append((("tools", name), wording.name, _renamed(tool, doc, wording, dialect)))
    offered += [(("other_tools", each.name), each.name, _useless(each)) for each in dialect.other_tools]
    for place, name, tool in sorted(offered, key=lambda each: each[0][1] != each[1] or each[0][0] != "tools"):
        if members.get(name) or (name not in members and hasattr(base, name)):
            raise Invalid(place, f"the name {name} is taken")
        members[name] = tool
    prompt = base.system_prompt if hinted else base.system_prompt.partition(" Others may")[0]
    members["system_prompt"] = dialect.system_prompt or (prompt.replace("JSON ", "") if text else prompt)
    members |= {"dialect": None if dialect is DEFAULT else replace(dialect, tools=wordings), "unworded": base}
    return type(base.__name__, (base,), members)


def check_names(dialect: Dialect, tool_sets: Iterable[type]) -> None:
    """Raises `Invalid` for a tool or an argument that none of these has."""
    known: dict[str, set[str]] = {"edit": set(doc_of(_edit).arguments)}
    for kind in tool_sets:
        for name in tool_names(kind):
            known.setdefault(name, set()).update(doc_of(getattr(kind, name)).arguments)
    for name, wording in dialect.tools.items():
        if name not in known:
            raise Invalid(("tools", name), f"unknown tool {name!r}: choose from {', '.join(sorted(known))}")
        if name == "edit" and dialect.style != "edit":
            raise Invalid(("tools", name), "the tool edit needs `style: edit`")
        for argument in wording.arguments.keys() - known[name] if wording else ():
            cause = f"{name} has no argument {argument!r}: it has {', '.join(sorted(known[name])) or 'none'}"
            raise Invalid(("tools", name, "arguments", argument), cause)


def _default_doc(name: str, tool: Tool, hinted: bool, text: bool) -> Doc:
    description, arguments = doc_of(tool)
    if not hinted:
        description = description.replace(" unconditionally", "")
    return Doc(description, {key: each.replace("JSON ", "") if text else each for key, each in arguments.items()})


def _renamed(tool: Any, doc: Doc, wording: Wording, dialect: Dialect) -> Tool:
    own = {name: wording.arguments.get(name, Wording(name)) for name in doc.arguments}
    names = [each.name for each in own.values()]
    if len(set(names)) < len(names):
        raise Invalid(
            ("tools", tool.__name__.lstrip("_"), "arguments"), f"two arguments of {wording.name} have one name"
        )
    new = {name: each.name for name, each in own.items()}
    code = tool.__code__
    parts = {
        part: tuple(new.get(name, name) for name in getattr(code, part)) for part in ("co_varnames", "co_cellvars")
    }
    copy = FunctionType(code.replace(**parts), tool.__globals__, wording.name, tool.__defaults__, tool.__closure__)
    hints = {name: hint for name, hint in tool.__annotations__.items() if name != "self"}
    if dialect.token == "number" and TOKEN_ARGUMENT in hints:
        hints[TOKEN_ARGUMENT] = int
    copy.__annotations__ = {new.get(name, name): hint for name, hint in hints.items()}
    description = doc.description.replace(" and revision", "") if dialect.style == "edit" else doc.description
    meanings = {each.name: each.description or doc.arguments[name] for name, each in own.items()}
    copy.__doc__ = _docstring(Doc(wording.description or description, meanings))
    return copy


def _docstring(doc: Doc) -> str:
    lines = [f"    {name}: {meaning}\n" for name, meaning in doc.arguments.items()]
    return "".join([doc.description, "\n\nArgs:\n" if lines else "", *lines])


def _edit(self: Any, uri: str, old_text: str, new_text: str) -> str:
    """Replace text that occurs exactly once in a document.

    Args:
        uri: Address.
        old_text: Text to find.
        new_text: Text to put there.
    """
    return str(self.play("edit", uri, old_text, new_text))


def _update_with_token_in_body(dialect: Dialect) -> Tool:
    def update(self: Any, uri: str, content: str) -> str:
        body, revision = dialect.split(content)
        if revision in (None, ""):
            revision = UNUSED  # unconditional, as on a real Kubernetes API server
        return str(self._engine.call("update", self._engine.change, uri, body, revision))

    place = f"{dialect.token_in}.{dialect.result_key('revision')}"
    arguments = {"uri": "Address.", "content": f"Whole JSON text, with {place}."}
    update.__doc__ = _docstring(Doc(f"Replace a document if its {place} matches.", arguments))
    return update


def _refuse() -> Result:
    raise Refusal(503, "unavailable")


def _useless(wording: Wording) -> Tool:
    def tool(self: Any) -> str:
        return str(self._engine.call("other", _refuse))

    meanings = {each.name: each.description or each.name for each in wording.arguments.values()}
    count = 1 + len(meanings)
    code = tool.__code__.replace(co_argcount=count, co_nlocals=count, co_varnames=("self", *meanings))
    copy = FunctionType(code, tool.__globals__, wording.name)
    copy.__annotations__ = dict.fromkeys([*meanings, "return"], str)
    copy.__doc__ = _docstring(Doc(wording.description or wording.name, meanings))
    return copy
