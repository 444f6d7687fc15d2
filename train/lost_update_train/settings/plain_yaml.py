"""Reading YAML as its writer meant it.

PyYAML guesses a type from a word's spelling by YAML 1.1: `010` is 8, `no` is false, `2026-12-29` is a date and `1e3` is
text. Here an unquoted word stays as it was written until the type of its field is known.
"""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from lost_update_env.errors import BadInput

_WHOLE = re.compile(r"[-+]?[0-9][0-9_]*")
_HEXADECIMAL = re.compile(r"[-+]?0x[0-9a-f]+")
_REAL = re.compile(r"[-+]?(([0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)(e[-+]?[0-9]+)?|\.inf|\.nan)")
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Word(str):
    """A value that was written without quotes."""


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in guesses if tag.endswith((":null", ":merge"))]
        for first, guesses in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


_Loader.add_implicit_resolver("!word", re.compile(""), None)
_Loader.add_constructor("!word", lambda _, node: Word(node.value))


def meant(value: Any) -> Any:
    """With each word that spells a number or a switch turned into one."""
    if isinstance(value, dict):
        return {str(key): meant(item) for key, item in value.items()}
    if isinstance(value, list):
        return [meant(item) for item in value]
    if not isinstance(value, Word):
        return value
    word = value.lower()
    if _WHOLE.fullmatch(word):
        return int(word.replace("_", ""))
    if _HEXADECIMAL.fullmatch(word):
        return int(word, 16)
    if _REAL.fullmatch(word):
        return float(word.replace("_", "").replace(".inf", "inf").replace(".nan", "nan"))
    return _SWITCHES.get(word, str(value))


def parse(text: str | bytes, source: object) -> Any:
    try:
        if (root := yaml.compose(text, _Loader)) is None:
            return None
        _refuse_repeated_keys(root, source)
        return _Loader("").construct_object(root, deep=True)  # which refuses a value that holds itself
    except yaml.YAMLError as error:
        raise BadInput(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error


def read_mapping(path: Path) -> dict[str, Any]:
    """A YAML file's keys in lower case."""
    values = parse(path.read_bytes(), path)
    if not isinstance(values, dict):
        raise BadInput(f"{path} must hold `key: value` lines")
    return {str(key).lower(): value for key, value in values.items()}


def _refuse_repeated_keys(root: yaml.Node, source: object) -> None:
    """YAML itself would let the second of two equal keys erase the first."""
    nodes, seen = [root], set()
    while nodes:
        if id(node := nodes.pop()) in seen:  # an alias
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            keys = [str(key.value).lower() for key, _ in node.value]
            if twice := [key for key in keys if keys.count(key) > 1]:
                raise BadInput(f"{twice[0]} is a duplicate in {source}")
            nodes += [value for _, value in node.value]
