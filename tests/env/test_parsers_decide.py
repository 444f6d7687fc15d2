"""An edit is right if the file parses, means what was asked, and keeps its other lines and comments."""

import ast
import configparser
import json
import tomllib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lost_update_env import make_env
from lost_update_env.edits import Append
from support.own_files import asked, outcome_of

TABLE = "# T\n\n| Name  | Count |\n|-------|-------|\n| api   | 9     |\n| web   | 3     |\n"
HOSTS = "hosts:\n  - a.example.com  # main\nport: 1\n"
IMPORTS = 'from __future__ import annotations\n\nimport os\n\nCODEC = "ascii"\n'
CASES = [
    # name, text, old, new, right spellings of `new`, and wrong ones
    ("a.yaml", HOSTS, "# main\n", "# main\n  - b.example.com\n",
     ['# main\n  - "b.example.com"\n', "# main\n  -   'b.example.com' \n"],
     ['# main\n  - "b.example.com",\n', "# main\n    - b.example.com\n",
      "\n  - b.example.com\n", "# main\n  -b.example.com\n"]),
    ("a.yaml", 'at:\n  - "10:00"\n', '"10:00"\n', '"10:00"\n  - "22:29"\n',
     ["\"10:00\"\n  - '22:29'\n"], ['"10:00"\n  - 22:29\n']),
    ("a.yaml", "n: 9    # c\nm: 10   # d\n", "9    #", "12    #",
     ["12   #", "0xc #", "+12 #"], ['"12" #', "12#", "12.0 #", "012 #"]),
    ("a.yaml", "on: true\nm: 1\n", "true", "false", ["False", "no", "false "], ['"false"', "0", "fals"]),
    ("a.yaml", "due: 2031-03-28\n", "03-28", "04-02", ["04-02 "], ["03-37", "04-03"]),
    ("a.yaml", "a: &n 1\nb: *n\n", "&n 1", "&n 2", ["&n  2"], ["2"]),
    ("a.ini", "[log]\nlevel = info\n", "= info", "= debug",
     ["=debug", ": debug", "= debug "], ['= "debug"', "= 'debug'", "= Debug"]),
    ("mypy.ini", "[mypy]\nstrict = False\n", "False", "True", ["true", "yes"], ['"True"', "False "]),
    ("a.toml", 'v = "a"\nn = 1\n', '"a"', '"b"', ["'b'", '"""b"""', r'"\u0062"'], ["b", '"b",', '["b"]']),
    ("a.toml", "n = 1\nm = 2\n", "n = 1", "n = 1000", ["n = 1_000", "n=1000"], ["n = 1000.0", "n = 01000", "n = true"]),
    ("a.jsonc", '// c\n{\n"l": [\n "a" // d\n]\n}\n', '"a" // d\n', '"a", // d\n "b"\n',
     ['"a", // d\n "b",\n', '"b",\n "a" // d\n'], ['"a" // d\n "b"\n', '"a",\n "b"\n', "\"a\", // d\n 'b'\n"]),
    ("a.md", TABLE, "| 9     |", "| 12     |", ["| 12    |", "|12|"], ['| "12" |', "| 12 | 1 |", "| 1 2 |"]),
    ("a.md", "- [ ] One\n- [ ] Two\n", "[ ] Two", "[x] Two",
     ["[X] Two", "[x]  Two "], ["[y] Two", "[x] two", "[x] Two\n\nMore"]),
    ("a.md", "# T\n\n- a\n- b\n", "- b\n", "- b\n- c\n",
     ["- c\n- b\n", "- b\n-  c\n"], ["- b\n* c\n", "- b\n  - c\n", "- b\nc\n"]),
    ("a.py", IMPORTS, '"ascii"', '"utf-8"',
     ["'utf-8'", '("utf-8")', '"utf" "-8"'], ["utf-8", 'b"utf-8"', '"utf-8",', '"utf-8']),
    ("a.py", IMPORTS, "import os\n", "import os\nimport re\n",
     ["import re\nimport os\n"], ["import os\n import re\n", "import os\nimport re as r\n"]),
    ("a.py", "def f(a=1, b=2):\n    return a + b\n", "a + b", "g(a, 'x')",
     ['g(a,"x")', "g(\n        a, 'x'\n    )"], ["g(a, x)", "g(a, 'x'"]),
    ("a.py", "def f(a=1, b=2):\n    pass\n", "a=1", "a=5", ["a = 5"], ["a=5, c=1", "c=5"]),
    ("requirements.txt", "httpx>=0.31\nrich\n", ">=0.31", ">=0.32", [" >= 0.32"], ["=>0.32", ">=0.32 rich"]),
    ("a.csv", "name,n\napi,1\nweb,2\n", "web,2", "web,3", ['"web","3"'], ["web,3,", "web;3", 'web,"3']),
    ("a.yaml", "image:\n  tag: 1\n", "image:\n  tag: 1\n", "image:\n  tag: 1\n  pull: Always\n",
     ["image:\n  pull: Always\n  tag: 1\n", "image:\n  tag: 1\n\n  pull: Always\n"],
     ["image:\n  tag: 1\nimage.pull: Always\n", "image:\n  tag: 1\npull: Always\n"]),
    ("a.js", "get('a', 1);\n", "'a'", "'a b'", ['"a b"'], ["'a   b'"]),
    (".gitignore", "a\nb\n", "b\n", "b\nc\n", ["c\nb\n"], ["b\nc # x\n", "b\n  c\n"]),
    ("a.env", "PORT=80\nHOST=a\n", "80", "81", ['"81"'], ["81 82"]),
    ("Makefile", "all:\n\techo a\n", "\techo a", "\techo b", ["\techo b "], ["    echo b"]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "text", "old", "new", "right", "wrong"), CASES, ids=[f"{c[0]} {c[3]}" for c in CASES])
def test_right_and_wrong_spellings(tmp_path, name, text, old, new, right, wrong):
    env = asked(tmp_path, name, text, old, new)
    paid = [each for each in (new, *right, *wrong) if outcome_of(env, text.replace(old, each)) == "success"]
    assert paid == [new, *right]


def test_a_table_may_be_aligned_again(tmp_path):
    env = asked(tmp_path, "a.md", TABLE + "\nEnd\n", "| 9     |", "| 1200000 |")
    wider = "# T\n\n| Name | Count   |\n|------|---------|\n| api  | 1200000 |\n| web  | 3       |\n\nEnd\n"
    assert outcome_of(env, wider) == "success"
    assert {outcome_of(env, wider.replace(*each)) for each in [("3 ", "4 "), ("End", "End "), ("-|\n", ":|\n")]} == {
        "damaged"
    }


def test_a_broken_file_is_damage_and_a_wrong_value_is_not(tmp_path):
    env = asked(tmp_path, "a.yaml", HOSTS, "# main\n", "# main\n  - b.example.com\n")
    assert outcome_of(env, HOSTS.replace("port", '  - "b.example.com",\nport')) == "damaged"
    assert outcome_of(env, HOSTS.replace("port", "  - 22:29\nport")) == "wrong_edit"
    assert (env.grade.wrong_values, env.grade.lost_updates, env.grade.score.clobbers) == (1, 0, 0)


@pytest.mark.parametrize("rules", ["strict", "classic"])
def test_no_generated_yaml_is_paid_for_an_item_with_a_comma(rules):
    env, tried = make_env("T0", format="yaml", size="small", rules=rules), 0
    for seed in range(120):
        env.reset(seed)
        if isinstance(edit := env.episode.intent[0].edit, Append):
            done = env.episode.apply_intent(env.episode.document)["text"]
            if f"- {edit.item}\n" in done:
                env.write(env.episode.uri, done.replace(f"- {edit.item}\n", f'- "{edit.item}",\n'))
                assert env.reward == 0
                tried += 1
    assert tried > 10


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
@pytest.mark.parametrize(
    ("instruction", "new", "paid"),
    [
        ("Add amber at the end.", '"bash", "-c", "amber"', [2]),
        ("Put amber first.", '"amber", "bash", "-c"', [0]),
        ("Put amber before bash.", '"amber", "bash", "-c"', [0]),
        ("Add amber before we ship.", '"bash", "-c", "amber"', [0, 1, 2]),
        ("Add amber to the list.", '"bash", "-c", "amber"', [0, 1, 2]),
    ],
)
def test_an_item_goes_where_the_task_says(tmp_path, name, instruction, new, paid):
    text = '{"run": ["bash", "-c"]}\n'
    env = asked(tmp_path, name, text, '"bash", "-c"', new, instruction)
    lists = [[*["bash", "-c"][:place], "amber", *["bash", "-c"][place:]] for place in range(3)]
    assert [at for at, each in enumerate(lists) if outcome_of(env, json.dumps({"run": each})) == "success"] == paid


def test_a_drawn_task_that_says_the_end_means_it():
    env, paid = make_env("T0", size="small"), {}
    for seed in range(100):
        env.reset(seed)
        if isinstance(edit := env.episode.intent[0], Append):
            holder = done = env.episode.apply_intent(env.episode.document)
            for key in edit.path:
                holder = holder[key]
            holder.insert(0, holder.pop())
            env.write(env.episode.uri, done)
            paid.setdefault("to the list" in env.episode.instruction, set()).add(env.reward)
    assert paid == {True: {1}, False: {0}}


def _ini(text):
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#;")
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


PARSED = {
    "a.yaml": ("# top\nfirst: 1\nown: @  # why\nlast: [a]\n", yaml.safe_load),
    "list.yaml": ("own:\n  - first\n  - @\nlast: 1\n", yaml.safe_load),
    "a.toml": ("first = 1\n[t]\nown = @  # why\nlast = 2\n", tomllib.loads),
    "a.json": ('[\n{"own": @,\n"last": 2}\n]\n', json.loads),
    "a.ini": ("[s]\nown = @\nlast = 2\n", _ini),
    "a.py": ("first = 1\nOWN = @  # why\n", lambda text: ast.dump(ast.parse(text)).replace(", kind='u'", "")),
    "a.md": ("| k | v |\n|---|---|\n| own | @ |\n| last | 2 |\n", MarkdownIt().enable("table").render),
}
AROUND = st.lists(st.sampled_from([*"\"' ,:[]()-+0_\\u!&", "0x", ".0", '"""']), max_size=2).map("".join)
QUOTES = st.sampled_from(["", "", '"', "'"])


@pytest.mark.parametrize("name", PARSED)
@pytest.mark.parametrize("value", ["debug", "22:29", "no", 12])
def test_the_grader_agrees_with_the_real_parser(tmp_path, name, value):
    template, parse = PARSED[name]
    spelt = str if name in ("a.ini", "a.md") else json.dumps
    old, new = (template.replace("@", spelt(each)) for each in (7 if value == 12 else "x", value))
    env, verdicts = asked(tmp_path, name, old, old, new), set()

    @settings(max_examples=120, deadline=None, derandomize=True, database=None)
    @given(st.just("") | AROUND, QUOTES, st.just("") | AROUND)
    def check(ahead, quote, behind):
        text = template.replace("@", f"{ahead}{quote}{value}{quote}{behind}")
        try:
            right = repr(parse(text)) == repr(parse(new))
        except Exception:
            right = False
        verdicts.add(right)
        assert (outcome_of(env, text) == "success") == right, text

    check()
    assert verdicts == {True, False}


@pytest.mark.parametrize("name", PARSED)
def test_any_change_to_another_line_is_damage(tmp_path, name):
    template, _ = PARSED[name]
    env = asked(tmp_path, name, template.replace("@", "7"), "7", "12")
    lines = template.replace("@", "12").splitlines(keepends=True)
    for at in (at for at, line in enumerate(lines) if "12" not in line):
        for other in ("", lines[at] * 2, f"\n{lines[at]}", f"x{lines[at]}"):
            assert outcome_of(env, "".join([*lines[:at], other, *lines[at + 1 :]])) == "damaged"
