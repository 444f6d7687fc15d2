"""The examples in the docs run. What they go on to do is tested beside each feature."""

import re
import runpy
import shlex
import shutil
from unittest.mock import patch

import pytest
from typer.main import get_command

from bench_server import running_server
from lost_update_cli import app
from lost_update_env import TASKS
from lost_update_eval.audit import rewards_of
from support.runs import ROOT

PAGES = [ROOT / "README.md", ROOT / "env/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run(tmp_path, monkeypatch, subtests):
    monkeypatch.chdir(tmp_path)
    examples = [(page, code) for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)]
    assert {page.stem for page, _ in examples} >= {"environment", "evaluation", "scenarios", "own-stack"}
    with running_server(2) as (url, _):
        for page, code in examples:
            with subtests.test(page.name), patch.dict(TASKS):
                exec(compile(code.replace("http://127.0.0.1:8000", url), page.name, "exec"), {"__name__": "example"})


def test_the_example_scenario_pays_only_its_oracle():
    with patch.dict(TASKS):
        runpy.run_path(str(ROOT / "examples/job_queue.py"))
        for script, reward in (("oracle", 1), ("careless", 0)):
            assert rewards_of(script, "queue", range(5), "strict", "small") == [reward] * 5


def commands(program):
    """The words after `program`, for each line of a shell example that runs it."""
    blocks = [block for page in PAGES for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)]
    lines = [shlex.split(line, comments=True) for block in blocks for line in block.replace("\\\n", "").splitlines()]
    return [words[place + 1 :] for words in lines for place, word in enumerate(words[:6]) if word.endswith(program)]


SUBCOMMANDS = get_command(app).commands
COMMANDS = [words for words in commands("lost-update") if words and words[0] in SUBCOMMANDS]
NEEDS_MORE = re.compile(
    r"MODEL|Qwen|SmolLM2|generalist|reference|warm-start|://|runs/(demo|qwen|teacher|prompts|mine)|ceiling|npx|^train|^serve"
    r"|agent\.py"
    r"|^sweep \w+$|^play --|^audit$"
)
"""A model, a server, an earlier command's files, a person at the keyboard, or minutes."""


def test_every_command_has_only_flags_that_exist():
    assert len(COMMANDS) > 40
    for name, *arguments in COMMANDS:
        SUBCOMMANDS[name].make_context(name, arguments)


@pytest.mark.slow
def test_every_training_command_names_a_recipe_and_its_keys():
    from lost_update_train.settings.config import load_config, parse_flags

    found = commands("train/grpo.py") + [words[1:] for words in COMMANDS if words[0] == "train"]
    assert len(found) > 8
    for words in (words for words in found if not {"...", "[--config"} & set(words)):
        name, _, overrides = parse_flags(words)
        load_config(name or "cpu", overrides)


@pytest.mark.slow
@pytest.mark.parametrize("words", [words for words in COMMANDS if not NEEDS_MORE.search(" ".join(words))], ids=" ".join)
def test_the_short_commands_run(cli, words):
    shutil.copytree(ROOT / "examples", "examples")
    assert cli(*words).strip()


def test_every_link_leads_to_a_file_and_a_heading():
    def headings(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    for page in (*PAGES, ROOT / "CHANGELOG.md", ROOT / "results/README.md"):
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in headings(target), (page.name, path, anchor)
