"""Every Python example in the docs runs. What they go on to do is tested beside each feature."""

import re
from unittest.mock import patch

from bench_server import running_server
from lost_update_env import TASKS
from support.runs import ROOT

PAGES = [ROOT / "README.md", ROOT / "env/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run(tmp_path, monkeypatch, subtests):
    monkeypatch.chdir(tmp_path)
    examples = [(page, code) for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)]
    assert {page.stem for page, _ in examples} >= {"environment", "evaluation", "scenarios", "server"}
    with running_server(2) as (url, _):
        for page, code in examples:
            with subtests.test(page.name), patch.dict(TASKS):
                exec(compile(code.replace("http://127.0.0.1:8000", url), page.name, "exec"), {"__name__": "example"})
