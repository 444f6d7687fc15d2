"""The keys that a config may have. Their names are known without importing TRL, which takes seconds."""

import ast
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, get_type_hints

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


def type_of(key: str) -> Any:
    if key in RECIPE_TYPES or key == "seed":  # which `export` takes too
        return RECIPE_TYPES.get(key, int)
    return _grpo_types()[key]


@cache
def _grpo_types() -> dict[str, Any]:
    """From the annotations, since a TrlParser in the same process narrows the `type` of each dataclass field."""
    from trl import GRPOConfig

    return get_type_hints(GRPOConfig)
