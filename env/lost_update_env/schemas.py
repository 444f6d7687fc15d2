"""Checking arguments against a third party's JSON Schema."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

SHOWN_CHARACTERS = 200


class SchemaCheck:
    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator, validators  # the game needs it only for such tools
        from referencing import Registry

        schema = without_rules(self._schema, _is_foreign_pattern)
        kind = validators.validator_for({"$schema": str(schema.get("$schema"))}, Draft202012Validator)
        return kind(schema, registry=Registry())  # with an empty one, no `$ref` is fetched

    def fault(self) -> tuple[tuple[str | int, ...], str] | None:
        """Where and why it is no JSON Schema."""
        from jsonschema import SchemaError

        try:
            self._validator.check_schema(self._validator.schema)
        except SchemaError as error:
            return tuple(error.absolute_path), error.message[:SHOWN_CHARACTERS]
        return None

    def misfit(self, arguments: object) -> str | None:
        for error in self._validator.iter_errors(arguments):
            cause = error.message if len(error.message) <= SHOWN_CHARACTERS else f"it fails {error.validator}"
            return f"{'.'.join(map(str, error.absolute_path))}: {cause}".removeprefix(": ")
        return None


def without_rules(schema: Any, unwanted: Callable[[str, Any], bool]) -> Any:
    """Without the keywords, at any depth, that `unwanted` picks by their name and value."""
    if isinstance(schema, dict):
        return {key: without_rules(part, unwanted) for key, part in schema.items() if not unwanted(key, part)}
    return [without_rules(part, unwanted) for part in schema] if isinstance(schema, list) else schema


def _is_foreign_pattern(key: str, value: Any) -> bool:
    """One that only JavaScript can read, such as `\\p{L}`."""
    if key == "pattern" and isinstance(value, str):
        try:
            re.compile(value)
        except re.error:
            return True
    return False
