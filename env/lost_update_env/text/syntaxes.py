"""The kinds of text file: each with its parser and its comments, and the names of the files that are written in it."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path

from .assignments import CODE, MAKE, SHELL, read_ini, read_toml, read_unparsed
from .entries import QUOTED, Reading
from .json_text import read_json, read_jsonc
from .markdown_text import read_markdown
from .python_text import read_python
from .rows import read_csv, read_patterns, read_requirements
from .yaml_text import read_yaml

_NEVER = "(?!)"
_HASH, _SPACED_HASH, _SLASHES = "#.*", r"(?<!\S)#.*", r"(?<!:)//.*|/\*.*?(?:\*/|(?m:$))"


@dataclass(frozen=True, eq=False)
class Syntax:
    name: str
    read: Callable[[str], Reading]
    """Raises ValueError for a text that its parser refuses."""
    comment: str = ""
    """How to write one, with `{}` for its words."""
    comment_pattern: str = _NEVER
    inline: bool = True
    """Whether a comment may follow a value."""
    prose: bool = False
    code: bool = False
    """Whether a word without quotes is a name, and no string."""

    @cached_property
    def _comments(self) -> re.Pattern[str]:
        return _outside_quotes(self.comment_pattern)

    def comments(self, text: str) -> Counter[str]:
        return Counter(" ".join(each.split()) for each in self._comments.findall(text) if each)

    def uncommented(self, text: str) -> str:
        return self._comments.sub(lambda found: "" if found[1] else found[0], text)


def _outside_quotes(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w\\])(?:{QUOTED})|({pattern})")


def _unparsed(name: str, comment: str, comments: str, pattern: re.Pattern[str] = CODE, inline: bool = True) -> Syntax:
    read = partial(read_unparsed, pattern=pattern, comments=_outside_quotes(comments), quotes=pattern is not MAKE)
    return Syntax(name, read, comment, comments, inline, code=name == "code")


JSON = Syntax("json", read_json)
JSONC = Syntax("jsonc", read_jsonc, "// {}", _SLASHES)
PLAIN = _unparsed("plain", "# {}", _NEVER, inline=False)
"""For a file of no known kind, or one that its own parser refuses."""
_YAML = Syntax("yaml", read_yaml, "# {}", _SPACED_HASH)
_TOML = Syntax("toml", read_toml, "# {}", _HASH)
_MARKDOWN = Syntax("markdown", read_markdown, prose=True)
GENERATED = {each.name: each for each in (_YAML, _MARKDOWN, _TOML, JSONC)}

_FILES = {
    Syntax(
        "requirements", read_requirements, "# {}", _SPACED_HASH
    ): "*requirements*.txt *requirements*.in constraints*.txt",
    _unparsed("code", "# {}", _HASH): "cmakelists.txt *.cmake *.rb *.pl *.r *.tf *.pyx *.pxd",
    JSON: "*.json *.jsonc .eslintrc .prettierrc",
    _YAML: "*.yaml *.yml *.cff",
    _TOML: "*.toml pipfile",
    _MARKDOWN: "*.md *.markdown *.mdx *.mdc *.txt *.rst readme changelog changes todo notes .cursorrules",
    Syntax(
        "ini", read_ini, "# {}", r"(?<!\S)[#;].*", inline=False
    ): "*.ini *.cfg *.properties .flake8 .coveragerc .editorconfig",
    Syntax("python", read_python, "# {}", _HASH, code=True): "*.py *.pyi",
    Syntax("csv", partial(read_csv, delimiter=",")): "*.csv",
    Syntax("tsv", partial(read_csv, delimiter="\t")): "*.tsv",
    Syntax("patterns", read_patterns, "# {}", "(?m:^#.*)", inline=False): ".gitignore .dockerignore",
    _unparsed("shell", "# {}", _SPACED_HASH, SHELL): "*.env *.sh *.bash",
    _unparsed("make", "# {}", _HASH, MAKE, inline=False): "makefile gnumakefile *.mk",
    _unparsed("settings", "# {}", _SPACED_HASH, MAKE, inline=False): "*.conf",
    _unparsed("docker", "# {}", "(?m:^#.*)", inline=False): "dockerfile",
    _unparsed(
        "code", "// {}", _SLASHES
    ): "*.c *.h *.cc *.cpp *.hpp *.cu *.cuh *.js *.mjs *.cjs *.jsx *.ts *.tsx *.go *.rs "
    "*.java *.kt *.cs *.swift *.php *.proto *.scss",
    _unparsed("code", "/* {} */", r"/\*.*?(?:\*/|(?m:$))"): "*.css",
    _unparsed("code", "-- {}", "--.*"): "*.sql *.lua",
    _unparsed(
        "markup", "<!-- {} -->", "<!--.*?(?:-->|(?m:$))", re.compile(_NEVER), inline=False
    ): "*.html *.xml *.svg *.vue",
}


def syntax_of(file: Path) -> Syntax:
    name = f"requirements-{file.name}" if file.parent.name == "requirements" else file.name.lower()
    return next((each for each, names in _FILES.items() if any(fnmatch(name, one) for one in names.split())), PLAIN)
