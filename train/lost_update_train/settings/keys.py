"""The keys that a config may have. Their names are known without importing TRL, which takes seconds."""

import ast
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from .recipe import Recipe

RECIPE_TYPES = get_type_hints(Recipe, include_extras=True)
_GRPO_CONFIG_AND_ITS_BASES = (
    ("trl", "trainer/grpo_config.py", "GRPOConfig"),
    ("trl", "trainer/base_config.py", "_BaseConfig"),
    ("transformers", "training_args.py", "TrainingArguments"),
)


@cache
def config_keys() -> list[str]:
    """GRPOConfig's are read from its source. A test holds them against the class."""
    names = list(RECIPE_TYPES)
    for package, file, name in _GRPO_CONFIG_AND_ITS_BASES:
        source = ast.parse(Path(str(distribution(package).locate_file(f"{package}/{file}"))).read_bytes())
        [found] = (node for node in source.body if isinstance(node, ast.ClassDef) and node.name == name)
        names += (ast.unparse(node.target) for node in found.body if isinstance(node, ast.AnnAssign))
    return list(dict.fromkeys(names))


def type_of(key: str) -> TypeAdapter[Any]:
    known = RECIPE_TYPES | {"seed": int}  # which `export` takes too
    return TypeAdapter(known.get(key) or _grpo_types()[key], config=ConfigDict(arbitrary_types_allowed=True))


def is_text(key: str) -> bool:
    """Whether a field takes text, and neither a number nor a boolean."""

    def takes(value: object) -> bool:
        try:
            type_of(key).validate_python(value)
        except ValidationError:
            return False
        return True

    return key in config_keys() and takes("text") and not takes(1) and not takes(False)


@cache
def _grpo_types() -> dict[str, Any]:
    """From the annotations, since a TrlParser in the same process narrows the `type` of each dataclass field."""
    from trl import GRPOConfig

    return get_type_hints(GRPOConfig)
