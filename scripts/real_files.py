"""Play text files that nobody chose for the game: a random sample of those in the installed packages.

On each file that plays, the oracle must score 1, and the format's own parser must take every version of it.
The result must differ from the rival's version in one place, by a comparison that uses none of the game's code.
"""

import argparse
import ast
import configparser
import csv
import difflib
import io
import json
import random
import re
import shutil
import sysconfig
import tempfile
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

import yaml
from markdown_it import MarkdownIt
from packaging.requirements import Requirement

from lost_update_env import BASELINES, TIERS, make_env, run_script
from lost_update_env.edits import force_all
from lost_update_env.generate.own_files.reading import MAX_FILE_BYTES
from lost_update_env.text.json_text import as_plain_json

KINDS = {
    "python": "*.py *.pyi",
    "json": "*.json",
    "yaml": "*.yaml *.yml",
    "toml": "*.toml",
    "ini": "*.ini *.cfg",
    "markdown": "*.md",
    "text": "*.txt *.rst",
    "csv": "*.csv",
    "c": "*.h *.c",
    "javascript": "*.js *.ts",
}


def _ini(text: str) -> Any:
    parser = configparser.ConfigParser(interpolation=None, allow_no_value=True)
    parser.read_string(f"[top]\n{text}")
    return {name: dict(section) for name, section in parser.items()}


def _requirements(text: str) -> Any:
    return [str(Requirement(line)) for line in re.sub("#.*", "", text).split("\n") if line.strip()]


PARSERS: dict[str, Callable[[str], Any]] = {
    "*.py *.pyi": lambda text: ast.unparse(ast.parse(text)).split("\n"),
    "*.json *.jsonc": lambda text: json.loads(as_plain_json(text)),
    "*.yaml *.yml": lambda text: list(yaml.load_all(text, yaml.CBaseLoader)),
    "*.toml": tomllib.loads,
    "*.ini *.cfg": _ini,
    "*.md": lambda text: MarkdownIt().enable("table").render(text).split("\n"),
    "*.csv": lambda text: list(csv.reader(io.StringIO(text), strict=True)),
    "requirements.txt": _requirements,
}


def parsed(file: Path, text: str) -> Any:
    """Its lines, for a format with no parser."""
    own = (parse for names, parse in PARSERS.items() if any(map(file.match, names.split())))
    return next(own, str.splitlines)(text)


def differences(before: Any, after: Any) -> int:
    """In how many places two parsed files differ."""
    if isinstance(before, dict) and isinstance(after, dict):
        return sum(differences(before.get(key), after.get(key)) for key in before | after)
    if not (isinstance(before, list) and isinstance(after, list)):
        return int(repr(before) != repr(after))
    if len(before) == len(after):
        return sum(map(differences, before, after))
    steps = difflib.SequenceMatcher(None, list(map(repr, before)), list(map(repr, after)), False).get_opcodes()
    return sum(step[0] != "equal" for step in steps)


def faults(file: Path, seeds: int) -> Iterator[str]:
    """`file` is alone in its folder. Raises ValueError if it does not play."""
    for dialect in ("default", "edit"):
        env = make_env(documents=file.parent, all_documents=True, dialect=dialect)
        for seed, tier in product(range(seeds), TIERS):
            env.reset(seed, tier)
            run_script(BASELINES["oracle"], env)
            episode, commits = env.episode, env.history.commits
            theirs = force_all(tuple(each.rival_edit for each in commits if each.rival_edit), episode.document)
            before, after = texts = [episode.format.render(each) for each in (theirs, commits[-1].document)]
            where = f"{dialect} {tier} {seed}: {episode.instruction.partition(chr(10))[2]}"
            try:
                for commit in commits:
                    parsed(file, episode.format.render(commit.document))
                changed = differences(parsed(file, before), parsed(file, after))
            except Exception as error:
                yield f"{where}: {type(error).__name__}"
                continue
            lines = differences(*(each.split("\n") for each in texts))
            if env.reward != 1 or lines != 1 or changed > 1 or not (changed or "comment" in where):
                yield f"{where}: reward {env.reward}, {changed} changes of meaning, {lines} of lines"


def sample(count: int, seed: int) -> list[tuple[str, Path]]:
    """The kinds take turns, and so do the packages within a kind. Only the limit on size is applied."""
    root, dice = Path(sysconfig.get_path("purelib")), random.Random(seed)
    by_kind: dict[str, dict[str, list[Path]]] = {kind: defaultdict(list) for kind in KINDS}
    kind_of = {name[1:]: kind for kind, names in KINDS.items() for name in names.split()}
    for file in sorted(root.rglob("*")):
        if file.suffix in kind_of and file.is_file() and 0 < file.stat().st_size <= MAX_FILE_BYTES:
            by_kind[kind_of[file.suffix]][file.relative_to(root).parts[0]].append(file)

    def in_turns(groups: list[list[Any]]) -> list[Any]:
        return [each for turn in zip_longest(*groups) for each in turn if each]

    def shuffled(items: list[Any]) -> list[Any]:
        return dice.sample(items, len(items))

    rows = [
        [(kind, file) for file in in_turns(shuffled(list(map(shuffled, packages.values()))))]
        for kind, packages in by_kind.items()
    ]
    return in_turns(rows)[:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100)
    parser.add_argument("--sample", type=int, default=0, help="the seed of the sample")
    parser.add_argument("--seeds", type=int, default=3, help="for each file, task and style")
    flags = parser.parse_args()
    taken: Counter[str] = Counter()
    played: Counter[str] = Counter()
    only_notes = wrong = 0
    for kind, original in sample(flags.files, flags.sample):
        taken[kind] += 1
        with tempfile.TemporaryDirectory() as folder:
            file = Path(shutil.copy(original, folder))
            try:
                instruction = make_env("T0", documents=folder, all_documents=True).reset(0)
            except ValueError as error:
                print(f"Left out {str(error).splitlines()[-1].strip()}")
                continue
            played[kind] += 1
            only_notes += bool(re.search("Put the comment|a paragraph of its own", instruction))
            if found := list(faults(file, flags.seeds)):
                wrong += 1
                print(f"WRONG {original}: {found[0]!r}")
    print(", ".join(f"{kind} {played[kind]} of {count}" for kind, count in taken.items()))
    print(f"{played.total()} of {taken.total()} play, {only_notes} of them only by a note. {wrong} have a fault.")
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()
