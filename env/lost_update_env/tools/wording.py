"""A tool set's tools in the words of a dialect."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from ..calls import Result
from ..core.engine import UNUSED
from ..dialects.api_parsing import refuse_predicate
from ..dialects.dialect import TOKEN_ARGUMENT, Dialect, Wording
from ..dialects.shipped import DEFAULT
from ..plain_data import Invalid
from ..state.content import Refusal
from ..state.store import NUMBERS
from .api_calls import api_tool
from .methods import Method, as_method, from_method, tool_methods
from .tool import Schema, Tool, Tools, object_schema

WITH_A_TOKEN = ("update", "delete", "stat")
API_PROMPT = "You edit documents with tools."
WARNING = " Others may write to them at any time."
_TEXT = {"type": "string"}


class Offer:
    """What an agent is shown, and can call."""

    def __init__(self, tools: Iterable[Tool], system_prompt: str, dialect: Dialect | None = None) -> None:
        self.tools: Tools = {tool.name: tool for tool in tools}
        self.system_prompt = system_prompt
        self.dialect = dialect

    @cached_property
    def methods(self) -> dict[str, Method]:
        return {name: as_method(tool) for name, tool in self.tools.items()}


@lru_cache(maxsize=2048)
def worded(kind: Any, dialect: Dialect, hinted: bool, text: bool) -> Offer:
    """The tools of a ToolSet class in this dialect, for text documents if `text`. Raises `Invalid`."""
    if dialect.api:
        prompt = dialect.system_prompt or API_PROMPT + (WARNING if hinted else "")
        return Offer((api_tool(dialect, tool) for tool in dialect.api.tools), prompt, dialect)
    methods = tool_methods(kind)
    tools = {name: from_method(name, method) for name, method in methods.items()}
    if dialect is DEFAULT and hinted and not text:
        plain = Offer(tools.values(), kind.system_prompt)
        plain.methods = methods
        return plain
    if dialect.style == "edit":
        tools = {name: tool for name, tool in tools.items() if name not in WITH_A_TOKEN} | {"edit": _EDIT}
    if dialect.token_in:
        tools["update"] = _update_with_token_in_body(dialect)
    # A scenario's own version of a default tool is needed, and so are its words. It takes only the names.
    special = {name for name in tools if kind.standard_tools.get(name) not in (None, methods.get(name))}
    wordings = {name: each for name, each in dialect.tools.items() if name in tools and (each or name not in special)}
    offered = []
    for name, tool in tools.items():
        if (wording := wordings.get(name, Wording(name))) is not None:
            wording = wording._replace(description=None) if name in special else wording
            offered.append((("tools", name), _renamed(_in_default_words(tool, hinted, text, dialect), wording)))
    offered += [(("other_tools", each.name), _useless(each)) for each in dialect.other_tools]
    named: dict[str, Tool] = {}
    for place, tool in sorted(offered, key=lambda each: each[0] != ("tools", each[1].name)):
        if tool.name in named or (tool.name not in methods and hasattr(kind, tool.name)):
            raise Invalid(place, f"the name {tool.name} is taken")
        named[tool.name] = tool
    prompt = kind.system_prompt if hinted else kind.system_prompt.partition(" Others may")[0]
    return Offer(
        (named[name] for name in sorted(named)),
        dialect.system_prompt or (prompt.replace("JSON ", "") if text else prompt),
        None if dialect is DEFAULT else replace(dialect, tools=wordings),
    )


def check_names(dialect: Dialect, tool_sets: Iterable[type]) -> None:
    """Raises `Invalid` for a tool or an argument that none of these has."""
    known = {"edit": set(_EDIT.arguments)}
    for name, method in (each for kind in tool_sets for each in tool_methods(kind).items()):
        known.setdefault(name, set()).update(from_method(name, method).arguments)
    for name, wording in dialect.tools.items():
        if name not in known:
            raise Invalid(("tools", name), f"unknown tool {name!r}: choose from {', '.join(sorted(known))}")
        if name == "edit" and dialect.style != "edit":
            raise Invalid(("tools", name), "the tool edit needs `style: edit`")
        if wording and (token := wording.arguments.get(TOKEN_ARGUMENT)):
            refuse_predicate(("tools", name, "arguments", TOKEN_ARGUMENT), token.name)
        for argument in wording.arguments.keys() - known[name] if wording else ():
            cause = f"{name} has no argument {argument!r}: it has {', '.join(sorted(known[name])) or 'none'}"
            raise Invalid(("tools", name, "arguments", argument), cause)


def _in_default_words(tool: Tool, hinted: bool, text: bool, dialect: Dialect) -> Tool:
    description = tool.description if hinted else tool.description.replace(" unconditionally", "")
    arguments = {
        name: schema
        | ({"description": schema["description"].replace("JSON ", "")} if text else {})
        | ({"type": "integer"} if name == TOKEN_ARGUMENT and dialect.token in NUMBERS else {})
        for name, schema in tool.arguments.items()
    }
    description = description.replace(" and revision", "") if dialect.style == "edit" else description
    return replace(tool, description=description, parameters=tool.parameters | {"properties": arguments})


def _renamed(tool: Tool, wording: Wording) -> Tool:
    own = {name: wording.arguments.get(name, Wording(name)) for name in tool.arguments}
    defaults = {each.name: name for name, each in own.items()}
    if len(defaults) < len(own):
        raise Invalid(("tools", tool.name, "arguments"), f"two arguments of {wording.name} have one name")
    arguments = {
        own[name].name: schema | {"description": own[name].description or schema["description"]}
        for name, schema in tool.arguments.items()
    }
    return Tool(
        wording.name,
        wording.description or tool.description,
        object_schema(arguments, [own[name].name for name in tool.parameters.get("required", ())]),
        lambda env, given: tool.run(env, {defaults[name]: value for name, value in given.items()}),
        tool.returns,
        {own[name].name: value for name, value in tool.defaults.items()},
    )


def _texts(meanings: dict[str, str]) -> Schema:
    """Arguments that are all required, and all strings."""
    return object_schema({name: _TEXT | {"description": meaning} for name, meaning in meanings.items()}, list(meanings))


_EDIT = Tool(
    "edit",
    "Replace text that occurs exactly once in a document.",
    _texts({"uri": "Address.", "old_text": "Text to find.", "new_text": "Text to put there."}),
    lambda env, given: env.play("edit", given["uri"], given["old_text"], given["new_text"]),
)


def _update_with_token_in_body(dialect: Dialect) -> Tool:
    def update(env: Any, given: dict[str, Any]) -> str:
        body, revision = dialect.split(given["content"])
        if revision in (None, ""):
            revision = UNUSED  # unconditional, as on a real Kubernetes API server
        return str(env._engine.call("update", env._engine.change, given["uri"], body, revision))

    place = f"{dialect.token_in}.{dialect.result_key('revision')}"
    arguments = _texts({"uri": "Address.", "content": f"Whole JSON text, with {place}."})
    return Tool("update", f"Replace a document if its {place} matches.", arguments, update)


def _refuse() -> Result:
    raise Refusal(503, "unavailable")


def _useless(wording: Wording) -> Tool:
    arguments = _texts({each.name: each.description or each.name for each in wording.arguments.values()})
    description = wording.description or wording.name
    return Tool(wording.name, description, arguments, lambda env, _: env._engine.call("other", _refuse))
