"""The tasks and rivals that are drawn from a user's files exist, make sense, and leave a valid file."""

import csv
import io
import json
import re
import sys
import tomllib
from datetime import date
from ipaddress import ip_address

import pytest
import yaml

import real_files
from lost_update_env import BASELINES, TIERS, Options, make_env, run_script, scripts_for
from lost_update_env.generate.own_files import checks
from lost_update_env.generate.own_files.library import read_library
from support.own_files import asked, folder_with, outcome_of, started

DEPLOYMENT = "kind: Deployment\nspec:\n  replicas: {}\n  containers:\n    - name: app\n      image: app:1.{}\n"
SHARED = {
    ".github/workflows/ci.yml": "on:\n  push:\n    branches: [main]\npermissions:\n  id-token: write\n"
    "jobs:\n  test:\n    timeout-minutes: 30\n    steps:\n      - uses: actions/checkout@v4\n"
    "      - run: |\n          make test\n",
    "requirements.txt": "# Runtime\nhttpx>=0.27  # client\nrich==13.7.1\n-r base.txt\nclick\n",
    "Makefile": "JOBS ?= 4\n\ntest:\n\tpytest -n $(JOBS)\n",
    "tools/Makefile": ".PHONY: all\n\nall:\n\techo done\n",
    "mypy.ini": "[mypy]\nstrict = True\n\n[mypy-yaml.*]\nignore_missing_imports = True\n",
    "setup.cfg": "[options]\ninstall_requires =\n    httpx>=0.27\n    rich\n",
    "CHANGELOG.md": "# Changelog\n\n## Unreleased\n\n### Added\n\n- A flag for quiet runs,\n  which is off.\n\n"
    "## 1.0.0\n\n- The first release.\n",
    "TODO.md": "# To do\n\n1. [ ] Write the docs\n   - with examples\n2. [ ] Ship it\n\n## Later\n\n- [ ] Rest\n",
    "MEMORY.md": "# Memory\n\nThe user likes short answers.\n",
    "stock.csv": 'part,units,note\nbolt,12,"small, steel"\nnut,7,\n',
    "client.py": '"""A client."""\n\nimport os\n\n\ndef get(é, timeout=5):\n    return os.stat(é)\n',
    "main.py": "def main():\n    print('hi')\n",
    "both.py": "import os; import sys\n",
    "old.js": "/*\nconst OLD = 3;\n*/\n\nrun();\n",
    "config.h": "#define RETRIES 3\n",
    ".gitignore": "# Built\ndist/\n*.log\n",
    "pyproject.toml": '[project]\ndependencies = [\n  "httpx>=0.27",  # client\n  "rich"  # output\n]\n',
    "aliases.yaml": "name: &key size\nlimits:\n  *key : 3\nbase: &base\n  n: 1\nown:\n  <<: *base\n  m: 2\n",
    "two.yaml": DEPLOYMENT.format(1, 1) + "---\n" + DEPLOYMENT.format(2, 2),
    "rows.json": '[\n  {"a": 1.5, "done": false}\n]\n',
}


def episodes(folder, tier="T0", seeds=40, script="oracle", **options):
    env = make_env(tier, documents=folder, all_documents=True, **options)
    for seed in range(seeds):
        env.reset(seed)
        run_script(scripts_for(tier, env.episode.options.style)[script], env)
        yield env


def results(folder, tier="T0"):
    return [
        env.episode.format.render(commit.document) for env in episodes(folder, tier) for commit in env.history.commits
    ]


def instructions(folder):
    return [env.episode.instruction for env in episodes(folder)]


@pytest.mark.parametrize("name", SHARED)
def test_what_agents_share_plays_and_stays_valid(tmp_path, name):
    folder = folder_with(tmp_path, {name: SHARED[name]})
    for tier in TIERS:
        for dialect in ("default", "edit"):
            assert {env.reward for env in episodes(folder, tier, 6, dialect=dialect, contention=0.3)} == {1}
            assert {env.reward for env in episodes(folder, tier, 2, "noop", dialect=dialect)} == {0}
        for text in results(folder, tier):
            real_files.parsed(folder / name, text.replace("-r base.txt", ""))
    for tier in TIERS[1:]:
        for script in ("blind_write", "naive_retry"):
            assert {env.grade.lost_updates for env in episodes(folder, tier, 6, script)} == {1}


@pytest.mark.slow
def test_files_that_nobody_chose(tmp_path):
    played = 0
    for _, original in real_files.sample(40, seed=1):
        folder = folder_with(tmp_path, {original.name: ""})
        (folder / original.name).write_bytes(original.read_bytes())
        try:
            make_env(documents=folder, all_documents=True)
        except ValueError:
            continue
        played += 1
        assert not list(real_files.faults(folder / original.name, 1))
    assert played >= 28


def named_value(data, instruction):
    name = re.search(r"(documents|tool)[\w.\[\]-]*[\w\]]", instruction)[0]
    for key in re.findall(r"[\w-]+", name):
        data = data[int(key) if key.isdecimal() else key]
    return data


def test_every_task_names_a_place_that_the_parser_finds(tmp_path):
    documents = {"documents": list(yaml.safe_load_all(SHARED["two.yaml"]))}
    found = {
        named_value(documents, each) for each in instructions(folder_with(tmp_path, {"a.yaml": SHARED["two.yaml"]}))
    }
    assert found == {1, 2, "app:1.1", "app:1.2"}
    text = "[[tool.y]]\nn = 1\n[tool.y.sub]\nm = 2\n[[tool.y]]\n[[tool.y.z]]\nk = 3\n"
    assert {
        named_value(tomllib.loads(text), each) for each in instructions(folder_with(tmp_path, {"a.toml": text}))
    } == {1, 2, 3}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", 'due: 2031-03-28\nnext: "2031-12-31"\nat: "23:59"\nip: 10.0.0.254\nport: 65535\nhour: 23\nn: 1\n'),
        (
            "a.json",
            '{"due": "2031-03-28", "next": "2031-12-31", "at": "23:59", "ip": "10.0.0.254", "port": 65535, "hour": 23}',
        ),
    ],
)
def test_a_new_value_is_valid_for_its_type(tmp_path, name, text):
    found = [
        yaml.safe_load(each) for tier in ("T2", "T3") for each in results(folder_with(tmp_path, {name: text}), tier)
    ]
    assert len({date.fromisoformat(str(each[key])) for each in found for key in ("due", "next")}) > 10
    assert len({ip_address(each["ip"]) for each in found}) > 3
    assert all(re.fullmatch(r"([01]\d|2[0-3]):59", each["at"]) for each in found)
    assert all(each["port"] <= 65535 and each["hour"] <= 23 for each in found)


def test_a_changelog_gets_entries_only_under_its_newest_heading(tmp_path):
    assert all(
        "Unreleased.Added" in each for each in instructions(folder_with(tmp_path, {"a.md": SHARED["CHANGELOG.md"]}))
    )


def test_a_rival_adds_rows_to_a_csv_file(tmp_path):
    env = asked(tmp_path, "a.csv", SHARED["stock.csv"], "nut,7,\n", "nut,7,\npin,1,\n", tier="T2")
    run_script(BASELINES["oracle"], env)
    rows = list(csv.reader(io.StringIO(env.history.commits[-1].document["text"])))
    assert (env.reward, {len(row) for row in rows}) == (1, {3})
    assert len({row[0] for row in rows}) == len(rows) > 5


def test_a_colleague_sets_a_dependency_and_renames_none(tmp_path):
    start = {"dependencies": {"ssri": "^10.0.5", "pg": "^8.1.0"}}
    folder = folder_with(tmp_path, {"package.json": json.dumps(start, indent=2)})
    assert all(json.loads(text)["dependencies"].keys() == {"ssri", "pg"} for text in results(folder, "T3"))
    assert {env.reward for env in episodes(folder, "T3", script="ignore_mismatch", dialect="edit")} == {0}


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_a_command_line_is_no_list_to_add_to(tmp_path, name):
    folder = folder_with(tmp_path, {name: '{"shell": ["bash", "-c"], "command": ["make", "all"], "retries": 3}'})
    assert all("retries" in each for each in instructions(folder))
    assert all(yaml.safe_load(text)["shell"] == ["bash", "-c"] for text in results(folder, "T2"))


def test_an_instruction_shows_its_characters(tmp_path):
    env = asked(tmp_path, "a.md", "Hello\n", "Hello", "Hello<br>world", "Replace Hello with Hello<br>world")
    assert env.episode.instruction.endswith("Replace Hello with Hello<br>world")
    assert all("Zoë" in each for each in instructions(folder_with(tmp_path, {"a.yaml": "owner: Zoë Smith\n"})))


@pytest.mark.parametrize(
    ("name", "text", "old", "new"),
    [("a.md", "# T\n\nStop it gently.\n", "Stop", "Halt"), ("a.py", "def f(a):\n    return a + 1\n", "a + 1", "g(a)")],
)
def test_t3_overlaps_a_task_on_prose_or_code(tmp_path, name, text, old, new):
    for script, reward in [("ignore_mismatch", 0), ("oracle", 1)]:
        env = asked(tmp_path, name, text, old, new, tier="T3", dialect="edit")
        run_script(scripts_for("T3", "edit")[script], env)
        assert (env.episode.tier, env.reward) == ("T3", reward)
    env = asked(tmp_path, name, text, old, new, tier="T3")
    run_script(BASELINES["naive_retry"], env)
    assert env.grade.outcome() == "stale_resend"


def test_an_episode_with_no_overlap_is_not_called_t3(tmp_path):
    env = asked(tmp_path, "a.md", "One\n\nTwo\nThree\n", "Two\n", "", tier="T3")
    assert env.episode.tier == env.grade.score.tier == "T1"


def test_a_broken_file_is_left_out_with_its_cause(tmp_path):
    broken = {"b.json": '{\n"a": ', "c.yaml": "a: [\n", "d.toml": "a = b\n", "e.py": "def\n", "f.json": "[" * 9999}
    library = read_library(
        Options(documents=folder_with(tmp_path, broken | {"a.json": '{"n": 1}'}), all_documents=True)
    )
    assert {file.name for file in library.left_out} == broken.keys()
    assert "Left out b.json: it is no valid JSON: Expecting value: line 3" in library.summary("test")


def test_a_template_plays_a_task_of_the_users(tmp_path):
    text = "{{- if .Values.on }}\nport: 80\n{{- end }}\n"
    assert outcome_of(asked(tmp_path, "a.yaml", text, "80", "81"), text.replace("80", "81")) == "success"


def test_many_tasks_take_few_parses(tmp_path, monkeypatch):
    text = "".join(f"item_{number} = {number}\n" for number in range(500))
    tasks = [
        {"file": "a.toml", "instruction": "Do it.", "change": {"old": f"item_{n} = {n}\n", "new": f"item_{n} = 0\n"}}
        for n in range(1, 51)
    ]
    parses, loads = [], tomllib.loads
    monkeypatch.setattr(tomllib, "loads", lambda text: parses.append(text) or loads(text))
    make_env(documents=folder_with(tmp_path, {"a.toml": text}, *tasks), all_documents=True)
    assert len(parses) == 2
    tasks[30]["change"]["new"] = "item_31 = \n"
    with pytest.raises(ValueError, match="the file is no TOML afterwards"):
        make_env(documents=folder_with(tmp_path, {"a.toml": text}, *tasks), all_documents=True)


def test_a_task_may_accept_several_results(tmp_path):
    text = "timeout: 30s\nretries: 1\nlast: 2\n"
    changes = [{"old": "30s", "new": "60s"}, {"old": "30s", "new": "1m"}, {"old": "retries: 1", "new": "retries: 2"}]
    env = asked(tmp_path, "a.yaml", text, "", "", more={"change": changes})
    assert {outcome_of(env, text.replace(*each.values())) for each in changes} == {"success"}
    assert outcome_of(env, text.replace("30s", "'1m'")) == "success"
    assert outcome_of(env, text.replace("30s", "2m")) == "wrong_edit"
    assert outcome_of(env, text.replace("30s", "1m").replace("last: 2", "last: 3")) == "damaged"
    assert {each.reward for tier in TIERS for each in episodes(env.episode.options.documents, tier, 3)} == {1}


CODE = "LIMIT = 3\n\n\ndef double(n):\n    return n\n"
CHECK = (
    "import os, runpy, sys\nassert 'MY_KEY' not in os.environ\nassert runpy.run_path(sys.argv[1])['double'](4) == 8\n"
)


def checked(tmp_path, command=f"{sys.executable} -S check.py {{file}}", new="return 2 * n", check=CHECK):
    task = {"file": "a.py", "instruction": "Mend it.", "change": {"old": "return n", "new": new}, "check": command}
    return folder_with(tmp_path, {"a.py": CODE, "check.py": check}, task)


def test_a_command_may_check_a_task(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "private")
    env = started(folder := checked(tmp_path))
    assert outcome_of(env, "import operator\n" + CODE.replace("return n", "return operator.add(n, n)")) == "success"
    assert outcome_of(env, CODE.replace("return n", "return n + 1")) == "wrong_edit"
    assert outcome_of(env, "def double(n):\n    return n + n\n") == "damaged"
    assert [{env.reward for env in episodes(folder, "T3", 1, script)} for script in ("oracle", "naive_retry")] == [
        {1},
        {0},
    ]
    library = read_library(env.episode.options)
    assert "Playing 1 of 1" in library.summary("test") and "Running a task's check" in library.summary("test")
    assert started(checked(tmp_path, check=CHECK + "\n")).episode.options.documents_digest != library.digest
    monkeypatch.setattr(checks, "SECONDS", 0.5)
    assert outcome_of(env, CODE.replace("return n", "while True:\n        pass")) == "wrong_edit"


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"command": "true {file}"}, "the check passes on the file as it is"),
        ({"new": "return 3 * n"}, "the check fails on the file with the task's own change"),
        ({"command": "no-such-program {file}"}, "there is no program no-such-program"),
        ({"command": "true"}, "check must hold"),
    ],
)
def test_a_check_that_cannot_work_is_refused(tmp_path, given, error):
    with pytest.raises(ValueError, match=f"tasks.yaml, line 1: {error}"):
        started(checked(tmp_path, **given))
