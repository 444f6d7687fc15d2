"""Checking arguments against a third party's JSON Schema."""

import re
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

        schema = _usable(self._schema)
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


def _usable(schema: Any) -> Any:
    """Without the patterns that only JavaScript can read, such as `\\p{L}`."""
    if not isinstance(schema, dict):
        return list(map(_usable, schema)) if isinstance(schema, list) else schema
    try:
        re.compile(str(schema.get("pattern")) if isinstance(schema.get("pattern"), str) else "")
    except re.error:
        schema = {key: part for key, part in schema.items() if key != "pattern"}
    return {key: _usable(part) for key, part in schema.items()}
