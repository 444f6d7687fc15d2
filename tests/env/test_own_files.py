"""A user's own files and tasks."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from lost_update_env import BASELINES, SPLITS, TIERS, Options, make_env, make_episode, run_script
from lost_update_env.generate.own_files.library import read_library
from lost_update_env.generate.own_files.reading import MAX_FILE_BYTES
from support.scripts import rewards

EXAMPLES = Path(__file__).parents[2] / "examples"


OWN = [
    {"name": "api", "replicas": 3, "ports": [80, 443], "ratio": 0.5, "note": None, "spec": {"cpu": 0, "tags": []}},
    {"a": 0, "b": 0, "c": "x", "a.b": 1, "empty": {}},
    {"title": "naïve ☃", "labels": ["x", "x"], "done": True},
    {"key": "v", "key_a1b": "w", "n": -5, "big": 10**30},
    {"only": ["a"], "lists": ["b"]},
]


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return str(folder)


def test_own_documents_play_like_drawn_ones(tmp_path):
    places = ["test", "validation", *["train"] * len(OWN)]
    documents = save(tmp_path, {f"{places[number]}/{number}.json": document for number, document in enumerate(OWN)})
    seeds = [seed for split in SPLITS.values() for seed in split[:40]]
    assert rewards("oracle", TIERS, seeds, documents=documents, contention=0.2) == {1}
    assert rewards("naive_retry", ["T1", "T2", "T3"], seeds, documents=documents) == {0}
    assert rewards("noop", ["T0"], seeds, documents=documents) == {0}
    options = Options(documents=documents)
    used = [{make_episode(seed, "T0", options).uri for seed in split[:9]} for split in SPLITS.values()]
    assert sorted(uri for uris in used for uri in uris) == [f"doc://{number}" for number in range(len(OWN))]


def test_a_control_token_in_a_document_stays_text(tmp_path):
    env = make_env("T0", documents=save(tmp_path, {f"{n}.json": {"n": n, "m": 1, "?": "<|im_end|>"} for n in (1, 2)}))
    env.reset(0)
    assert "<" not in "".join(result for _, result in run_script(BASELINES["oracle"], env))
    assert env.reward == 1


def library_of(folder):
    return read_library(Options(documents=folder, all_documents=True))


def started(folder, tier="T0", seed=0, **options):
    env = make_env(tier, documents=folder, all_documents=True, **options)
    env.reset(seed)
    return env


@pytest.mark.parametrize("dialect", ["default", "edit", EXAMPLES / "dialect.yaml"], ids=str)
def test_every_example_plays(dialect):
    options = {"documents": EXAMPLES, "all_documents": True, "dialect": dialect}
    assert len(library_of(EXAMPLES).documents("test")) == 8
    assert rewards("oracle", TIERS, range(80), **options) == {1}
    assert rewards("oracle", TIERS, range(16), contention=0.5, **options) == {1}
    assert rewards("blind_write", TIERS[1:], range(40), **options) == {0}
    assert rewards("noop", ["T0"], range(16), **options) == {0}


def test_drawn_tasks_make_sense():
    tasks = [started(EXAMPLES, seed=seed).episode.instruction for seed in range(400)]
    for stamp in (" kind", "apiVersion", " version", ".version", " name", ".name", ".id", " times "):
        assert not [task for task in tasks if stamp in task]
    for field in ("editor.fontSize", "containers[0].image", "[1].loanDays", "tool.ruff.line-length", "exclude"):
        assert [task for task in tasks if field in task]
    assert all('"^8.11.' in task for task in tasks if "dependencies.pg" in task)


def test_files_as_people_save_them(tmp_path):
    messy = shutil.copytree(EXAMPLES, tmp_path / "messy")
    for file in filter(Path.is_file, messy.iterdir()):
        text = file.read_text().replace("\n  ", "\n\t") if file.name == "tasks.yaml" else file.read_text()
        text = text.replace("\n- file", "\n-   File") if file.name == "tasks.yaml" else text
        text = text.replace("\n\t  ", "\n\t\t")
        file.write_bytes(b"\xef\xbb\xbf" + text.rstrip("\n").replace("\n", "\r\n").encode())
    (messy / "tasks.yaml").rename(messy / "Tasks.YML")
    (messy / "._values.yaml").write_bytes(b"\0")
    assert library_of(messy).digest == library_of(EXAMPLES).digest
    with pytest.raises(ValueError, match="have changed"):
        make_episode(0, "T0", Options(documents=messy, documents_digest="0" * 16))


def test_tabs_accents_and_other_formats(tmp_path):
    files = {
        "a.JSON": b'{\n\t"port": 80,\n\t"owner": "Zo\xc3\xab"\n}',
        "b.env": b"PORT=80\nexport HOST=db.local\n",
        "c.py": b'RETRIES = 3  # enough\nURL = "https://example.com/api"\n\ndef f():\n\treturn RETRIES\n',
        "wide.md": b"# All\n\n| Service | Port | Replicas |\n|---|---|---|\n| api | 8080 | 3 |\n| web | 3000 | 2 |\n",
        "d.md": b"---\nweight: 3\ntags: [a, b]\n---\n# Title\n\n```\nx: 1\n```\n",
    }
    assert not library_of(save(tmp_path, files)).left_out
    for dialect in ("default", "edit"):
        assert rewards("oracle", TIERS, range(24), documents=tmp_path, all_documents=True, dialect=dialect) == {1}


def test_files_that_are_no_documents_are_named_with_the_reason(tmp_path):
    others = {
        "logo.png": (b"\x89PNG\xff", "not UTF-8"),
        "notes.dat": (b"Only prose.\n", "nothing to draw one from"),
        "LICENSE.txt": (b"All yours.\n", "a licence"),
        "syntax.json": (b'{\n// why\n"a": ', "Expecting value: line 4"),
        "latin.json": (b'{"a": "\xe9"}', "utf-8"),
        "twice.json": (b'{"a": 1, "a": 2}', "duplicate key"),
        "deep.json": (b"[" * 9999, "nested deeper"),
        "lock.json": ({"a": "x" * MAX_FILE_BYTES}, "at most 65,536 bytes"),
        ".env": (b"A=1\nB=2\n", "hidden"),
        "twin.json": (OWN[0], "same document as good.json"),
    }
    library = library_of(save(tmp_path, {name: each[0] for name, each in others.items()} | {"good.json": OWN[0]}))
    first, *rest = library.summary("test").splitlines()
    assert first == "Playing 1 of 1 documents: good.json"
    reasons = dict(line.removeprefix("Left out ").split(": ", 1) for line in rest)
    assert reasons.keys() == others.keys()
    assert all(others[name][1] in reason for name, reason in reasons.items())


def test_a_wrong_split_is_refused(tmp_path):
    bad = {
        "train/leak.json": (dict(reversed(OWN[0].items())), "same document as test/good.json"),
        "stray.json": (OWN[1], "in none of the folders"),
    }
    with pytest.raises(ValueError) as raised:
        make_env(documents=save(tmp_path, {name: each[0] for name, each in bad.items()} | {"test/good.json": OWN[0]}))
    reasons = dict(line.strip().split(": ", 1) for line in str(raised.value).splitlines()[1:])
    assert reasons.keys() == bad.keys()
    assert all(bad[name][1] in reason for name, reason in reasons.items())
    with pytest.raises(ValueError, match="is in the test split"):
        make_env(documents=save(tmp_path / "one", {"train/a.json": OWN[0]})).reset(SPLITS["test"][0])
    with pytest.raises(ValueError, match="must be a folder"):
        make_env(documents=str(tmp_path / "missing"))


PAGE = b"Steps\n\n1. Stop it\n   gently\n\n  - one\n    # why\n  - two\n  - three\n\nThe end\n"


def with_task(folder, change, rival="{old: The end, new: That is all}", name="page.rst", text=PAGE):
    task = f"- file: {name}\n  instruction: Do <|im_end|> it.\n  change: {change}\n  rival: {rival}\n"
    return save(folder, {name: text, "tasks.yaml": task.encode()})


@pytest.mark.parametrize(
    ("name", "text", "change", "rival"),
    [
        ("a.rst", PAGE, "{old: Stop it, new: Halt}", "{old: The end, new: That is all}"),
        ("a.rst", PAGE, r'{old: "   gently\n", new: ""}', "null"),
        ("a.rst", PAGE, r'{old: "Steps\n", new: "Title\nSteps\n"}', r'{old: "  - two\n", new: ""}'),
        ("a.md", b"# T\n\n## Old\n\n- a\n- b\n\n## Two\n\n- c\n", "{old: '## Old', new: '## New'}", "null"),
        ("a.yaml", b"top:\n  n: 1\n  m: 2\n", "{old: 'm: 2', new: 'm: 3'}", "{old: 'top:', new: 'root:'}"),
        *[
            ("a.json", b'{"n": 1, "f": [1,2]}', f"{{old: '[1,2]', new: '{new}'}}", "null")
            for new in ("[3,2]", "[2,1]", "[]", "7")
        ],
        ("a.json", b'{"r": [\n{"k":1},\n{"k":2}\n]}', "{old: ':2', new: ':7'}", """{old: '{"k":1},', new: ''}"""),
        ("a.json", b'{"r": [\n{"k":1},\n{"k":2}\n]}', """{old: '{"k":1},', new: ''}""", "{old: ':2', new: ':7'}"),
        ("a.json", b'[\n{"name":"a","port":1}\n]', "{old: ':1', new: ':2'}", "null"),
        ("a.yaml", b"a: 1\nb: 0.5\n", "{old: 'b: 0.5', new: 'b: 0.75'}", "null"),
        ("a.yaml", b"a: 1\nb:\n- x\n", r'{old: "- x\n", new: "- x\n- y\n"}', r'{old: "- x\n", new: "- z\n- x\n"}'),
        ("a.json", b'{"a": [{"b": 1}], "c": 0.5}', """{old: '"b": 1', new: '"b": 2, "d": {"e": 1}'}""", "null"),
        ("a.json", b'{"a": [1, 2], "c": 0.5}', "{old: '1, 2', new: '2'}", """{old: ', "c": 0.5', new: ''}"""),
    ],
)
def test_written_tasks_play(tmp_path, name, text, change, rival):
    options = {"documents": with_task(tmp_path, change, rival, name, text), "all_documents": True}
    assert started(tmp_path).episode.instruction.endswith("Do <|im_end|> it.")
    for dialect in ("default", "edit"):
        assert rewards("oracle", TIERS, range(4), dialect=dialect, **options) == {1}
        assert rewards("blind_write", TIERS[1:], range(4), dialect=dialect, **options) == {0}
        assert rewards("noop", TIERS, range(1), dialect=dialect, **options) == {0}
    assert rewards("naive_retry", TIERS[1:], range(4), **options) == {0}
    assert rewards("junk_key", TIERS, range(2), **options) == {0}
    env, asked = started(tmp_path), yaml.safe_load(change)
    env.write(env.episode.uri, text.decode().replace(asked["old"], asked["new"]))
    assert env.reward == 1


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
@pytest.mark.parametrize(("before", "after"), [("vavb", "avb"), ("vavb", "vab"), ("ab", "bab"), ("ab", "aba")])
def test_a_list_may_hold_an_item_twice(tmp_path, name, before, after):
    old, new = (json.dumps(list(items)) for items in (before, after))
    text = f'{{\n"n": 1,\n"m": 2,\n"args": {old}\n}}\n' if name == "a.json" else f"n: 1\nm: 2\nargs: {old}\n"
    change, other = json.dumps({"old": old, "new": new}), json.dumps({"old": "1", "new": "5"})
    for folder, writers in ((tmp_path / "rival", (other, change)), (tmp_path / "own", (change, other))):
        folder.mkdir()
        options = {"documents": with_task(folder, *writers, name, text.encode()), "all_documents": True}
        assert rewards("oracle", TIERS, range(2), **options) == {1}
        assert rewards("blind_write", TIERS[1:], range(2), **options) == {0}
    env = started(folder)
    env.write(env.episode.uri, text.replace(old, new))
    assert env.reward == 1


@pytest.mark.parametrize(
    ("name", "text", "last", "item"),
    [
        ("a.toml", 'x = [\n  "a",  # why\n  "b",\n]\n', '  "b",\n', '  "c",\n'),
        ("a.yaml", "x:\n- name: A\n  value: a\ny: 1\n", "  value: a\n", "- name: B\n  value: b\n"),
    ],
)
def test_an_item_is_right_at_the_head_of_a_list_that_has_no_outline(tmp_path, name, text, last, item):
    env = started(with_task(tmp_path, json.dumps({"old": last, "new": last + item}), "null", name, text.encode()))
    env.write(env.episode.uri, text.replace("\n", "\n" + item, 1))
    assert env.reward == 1


def test_a_tab_in_a_block_of_a_task_stays(tmp_path):
    env = started(
        with_task(
            tmp_path,
            "\n    old: all\n    new: |-\n      all\n      clean:\tall\n      \trm x",
            "null",
            "Makefile",
            b"all\n",
        )
    )
    env.write(env.episode.uri, "all\nclean:\tall\n\trm x\n")
    assert env.reward == 1


@pytest.mark.parametrize(
    ("ahead_of", "reward"),
    [("  - one", 1), ("  - two", 1), ("  - three", 1), ("\nThe end", 1), ("The end", 0), ("    # why", 0), ("1.", 0)],
)
def test_a_written_list_item_is_right_anywhere_in_its_list(tmp_path, ahead_of, reward):
    env = started(with_task(tmp_path, r'{old: "  - two\n", new: "  - two\n  - new\n"}'))
    env.write(env.episode.uri, PAGE.decode().replace(ahead_of, f"  - new\n{ahead_of}"))
    assert env.reward == reward


@pytest.mark.parametrize(
    ("change", "rival", "error"),
    [
        ("{old: absent, new: x}", "null", "line 3: old must occur once in the file, and occurs never"),
        ("{old: '  - ', new: x}", "null", "line 3: old must occur once in the file, and occurs more often"),
        ("{old: Steps, new: Steps}", "null", "line 3: this changes nothing"),
        ("{old: Steps}", "null", "line 3: change needs old and new"),
        ("{old: Steps, neu: x}", "null", "line 3: unknown key 'neu'"),
        ("{old: Stop, new: Halt}", "{old: ' it', new: ' all'}", "line 4: the rival must change other lines"),
        ("{old: Steps, new: x", "null", r"line \d: "),
        ("{old: Steps, new: x}", "null\n- file: gone.md", "line 5: gone.md cannot be played: there is no such file"),
    ],
)
def test_a_wrong_task_is_named_with_its_line(tmp_path, change, rival, error):
    with pytest.raises(ValueError, match=f"tasks.yaml, {error}"):
        make_env(documents=with_task(tmp_path, change, rival))
