"""A tool as data: a name, a description, a JSON Schema for its arguments, and a way to run it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Schema = dict[str, Any]
SHOWN_CHARACTERS = 80
"""Of a name that a model made up."""
JSON_TYPES: dict[Any, tuple[str, ...]] = {
    **{str: ("string",), float: ("number",), int: ("integer", "number"), bool: ("boolean",), type(None): ("null",)},
    **{list: ("array",), tuple: ("array",), dict: ("object",)},
}
"""Those that a Python type's values fit, with its own first."""


def object_schema(properties: dict[str, Schema], required: list[str]) -> Schema:
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Schema
    run: Callable[[Any, dict[str, Any]], str]
    """Takes the environment and the arguments, and gives the result's text."""
    returns: Schema = field(default_factory=lambda: {"type": "string"})
    """transformers adds this to a method's schema, and a saved chat template to any. So every tool has it."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """For its signature as a method. `run` fills them in itself."""
    checked: bool = True
    """False for a third party's tool, which is no Python function, and may take arguments that it does not name."""
    check: Callable[[dict[str, Any]], str | None] = lambda arguments: None
    """For such a tool: why its schema refuses these arguments."""

    @property
    def spec(self) -> dict[str, Any]:
        """In the form that chat templates take."""
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function | {"return": self.returns}}

    @property
    def arguments(self) -> dict[str, Schema]:
        named = self.parameters.get("properties", {})
        return {name: schema if isinstance(schema, dict) else {} for name, schema in named.items()}

    def misfit(self, arguments: object) -> str | None:
        """Why it cannot be called so, and what it expects. A value of the wrong type is the game's to answer."""
        required = self.parameters.get("required", ())
        if not isinstance(arguments, dict):
            cause = "the arguments must be an object"
        elif not self.checked:
            return self.check(arguments)
        elif unknown := arguments.keys() - self.parameters["properties"]:
            cause = f"there is no argument {min(unknown)[:SHOWN_CHARACTERS]}"
        elif missing := [name for name in required if name not in arguments]:
            cause = f"{' and '.join(missing)} {'is' if len(missing) == 1 else 'are'} missing"
        else:
            return None
        return self._with_expected(cause)

    def mistyped(self, arguments: dict[str, Any]) -> str | None:
        """The same for a value that is not of its argument's type."""
        for name, value in arguments.items() if self.checked else ():
            if (wanted := self.arguments.get(name, {}).get("type")) and not any(
                each in wanted for each in JSON_TYPES.get(type(value), ())
            ):
                return self._with_expected(f"{name} has the wrong type")
        return None

    def _with_expected(self, cause: str) -> str:
        required = self.parameters.get("required", ())
        expected = (
            f"{name} ({'' if name in required else 'optional '}{schema.get('type', 'any type')})"
            for name, schema in self.arguments.items()
        )
        return f"{cause}: {self.name} takes {', '.join(expected) or 'no arguments'}"


Tools = Mapping[str, Tool]


class Step(NamedTuple):
    """What a call came to."""

    text: str
    done: bool
    malformed: bool = False
    """Whether it was turned down before it reached the game. It then spends no call."""
