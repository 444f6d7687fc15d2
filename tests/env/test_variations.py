"""conflict_detail, hints, contention, dialects and a user's own documents."""

import hashlib
import json
from dataclasses import replace
from itertools import product

import pytest

from lost_update_env import (
    BASELINES,
    RULES,
    SCRIPTS,
    SPLITS,
    TIERS,
    Options,
    SharedDocument,
    dialects,
    make_env,
    make_episode,
    opening_messages,
    run_script,
    tools_of,
)
from lost_update_env.generate.own_documents import MAX_FILE_BYTES, read_library
from lost_update_env.options import OPTIONS

CONFLICT_DETAILS, DIALECTS, HINTS = (OPTIONS[name].choices for name in ("conflict_detail", "dialect", "hints"))
ONE_AT_A_TIME = [
    *({"conflict_detail": detail} for detail in CONFLICT_DETAILS[1:]),
    *({"dialect": dialect} for dialect in DIALECTS[1:]),
    *({"contention": chance} for chance in (0.3, 1)),
    {"hints": "none"},
]


def rewards(name, tiers, seeds, **options):
    env, found = make_env(**{"size": "small", "rules": "strict"} | options), set()
    for tier, seed in product(tiers, seeds):
        env.reset(seed, tier)
        run_script(SCRIPTS[name], env)
        found.add(env.reward)
    return found


@pytest.mark.parametrize("options", ONE_AT_A_TIME, ids=str)
def test_the_oracle_wins_and_the_careless_lose(options):
    assert rewards("oracle", TIERS, range(125), **options) == {1}
    for name in ("blind_write", "naive_retry"):
        assert rewards(name, ["T1", "T2", "T3"], range(10), **options) == {0}
    for name, rules in product(SCRIPTS, RULES):
        assert all(0 <= reward <= 1 for reward in rewards(name, TIERS, range(2), rules=rules, **options))


def test_the_oracle_wins_under_every_combination():
    for detail, hints, dialect, rules in product(CONFLICT_DETAILS, HINTS, DIALECTS, RULES):
        options = {"conflict_detail": detail, "hints": hints, "dialect": dialect, "rules": rules, "contention": 0.5}
        assert rewards("oracle", TIERS, range(2), size="standard", **options) == {1}


def test_transcripts_on_unseen_families_and_in_dialects_keep_their_bytes():
    """Stored episodes must replay in every later release, so this digest may never change."""
    digest = hashlib.sha256()
    for seed in range(40):
        env = make_env("T3", rules="classic", unseen=True, contention=0.3, dialect=DIALECTS[seed % 5])
        digest.update(json.dumps([env.reset(seed), run_script(BASELINES["oracle"], env)]).encode())
    assert digest.hexdigest() == "cd50866496f78f285c7ae3f1aa6e8bf7c11ff6ebd3d3637a2e36e936f704399f"


def first_conflict(**options):
    env = make_env("T1", size="small", **options)
    env.reset(3)
    (_, read), (update, conflict), *_ = run_script(BASELINES["oracle"], env)
    conflict = {key: value for key, value in json.loads(conflict).items() if key != "steps_left"}
    return env, json.loads(read), update.arguments, conflict


def test_what_a_conflict_tells():
    env, _, _, usual = first_conflict()
    theirs = env.history.commits[0]
    refused = {"ok": False, "status": 412, "error": "precondition_failed"}
    assert usual == refused | {"current_revision": theirs.revision}
    assert first_conflict(conflict_detail="none")[3] == refused
    assert first_conflict(conflict_detail="fields")[3] == usual | {"changed_fields": [".".join(theirs.rival_edit.path)]}
    assert json.loads(first_conflict(conflict_detail="value")[3]["content"]) == theirs.document


def test_a_value_in_the_conflict_counts_as_a_read():
    env = make_env("T3", size="small", rules="strict", conflict_detail="value")
    for seed in range(20):
        env.reset(seed)
        shown = json.loads(env.read(env.episode.uri))
        for key in ("revision", "current_revision"):
            edited = env.episode.apply_intent(json.loads(shown["content"]))
            shown = json.loads(env.update(env.episode.uri, edited, shown[key]))
        assert env.reward == 1


def test_each_dialect_has_its_token_and_its_conflict():
    _, read, sent, conflict = first_conflict(dialect="http")
    assert (sent["if_match"], conflict) == (read["etag"], {"ok": False, "status": 412, "error": "precondition_failed"})
    env, read, sent, conflict = first_conflict(dialect="etcd")
    assert (sent["mod_revision"], conflict) == (read["mod_revision"], {"ok": True, "succeeded": False})
    assert env.grade.score.conflicts_seen == 1
    env, read, sent, conflict = first_conflict(dialect="mcp")
    assert (sent["ifMatch"], conflict["code"], conflict["reason"]) == (read["revision"], -32010, "revisionMismatch")
    assert conflict["currentRevision"] == env.history.commits[0].revision
    env, read, sent, conflict = first_conflict(dialect="kubernetes")
    tokens = {json.loads(each["content"])["metadata"]["resourceVersion"] for each in (read, sent)}
    assert (len(tokens), set(read), set(sent)) == (1, {"ok", "content", "steps_left"}, {"uri", "content"})
    assert conflict == {"ok": False, "status": 409, "error": "Conflict"}
    env.reset(3, "T0")
    wrong = '{"metadata": {"resourceVersion": 7}}'
    assert json.loads(env.update(env.episode.uri, wrong))["message"] == "resourceVersion must be a string"
    env.write(env.episode.uri, env.episode.apply_intent(json.loads(json.loads(env.read(env.episode.uri))["content"])))
    assert env.reward == 1


@pytest.mark.parametrize("dialect", DIALECTS)
def test_without_hints_nothing_warns(dialect):
    def prompt(hints):
        env = make_env("T1", hints=hints, dialect=dialect)
        return json.dumps([opening_messages(env.reset(1), env), [tool.__doc__ for tool in tools_of(env).values()]])

    for word in ("Others", "unconditional"):
        assert word in prompt("full")
        assert word not in prompt("none")


def test_contention_stays_outside_the_intent_and_within_six_writes():
    env, after_the_commit = SharedDocument(size="small"), 0
    for seed, tier, chance in product(range(30), TIERS, (0.2, 1)):
        plain = make_episode(seed, tier, Options(size="small"))
        assert env.reset(seed, tier, contention=chance) == plain.instruction
        assert env.episode.schedule == plain.schedule
        assert not {edit.path for edit in env.episode.background.values()} & set(plain.intent[0].paths)
        run_script(BASELINES["oracle"], env)
        writes = sum(bool(commit.rival_edit) for commit in env.history.commits)
        assert len(plain.schedule) <= writes <= 6
        assert chance < 1 or writes == 6
        assert not any(isinstance(edit.value, list) for edit in env.episode.background.values())
        after_the_commit += bool(env.history.commits[-1].rival_edit)
    assert after_the_commit


@pytest.mark.parametrize(
    "options",
    [{"contention": float("nan")}, {"contention": True}, {"dialect": "s3"}, {"hints": None}, {"documents": ""}],
)
def test_a_bad_variation_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Options(**options)


def test_options_read_no_files(tmp_path):
    assert Options(documents=tmp_path / "missing").variations == {"documents": str(tmp_path / "missing")}


def test_a_row_in_the_table_is_a_whole_dialect(monkeypatch):
    row = dialects.Dialect("version", "if_version", {"ok": False, "status": 409}, argument_help="Version.")
    monkeypatch.setitem(dialects.DIALECTS, "s3", row)
    monkeypatch.setitem(OPTIONS, "dialect", replace(OPTIONS["dialect"], choices=(*dialects.DIALECTS,)))
    env, read, sent, conflict = first_conflict(dialect="s3")
    assert (sent["if_version"], conflict, env.reward) == (read["version"], row.conflict, 1)
    assert "if_version: Version." in env.delete.__doc__


@pytest.mark.parametrize("tier, options", [("T1", {}), ("T1", {"dialect": "mcp", "hints": "none"}), ("lease", {})])
def test_the_error_for_wrong_arguments_names_no_class(tier, options):
    for name, tool in tools_of(make_env(tier, **options)).items():
        for arguments in ({"wrong": 1}, [1]):
            with pytest.raises(TypeError, match=rf"^{name}\(\) "):
                tool(**arguments)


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


def test_files_as_people_save_them(tmp_path):
    clean = save(tmp_path / "clean", {"train/a.json": OWN[0], "test/b.json": OWN[2]})
    saved = [
        b"\xef\xbb\xbf" + json.dumps(OWN[n], indent=2, ensure_ascii=False).replace("\n", "\r\n").encode()
        for n in (0, 2)
    ]
    messy = {"Train/a.JSON": saved[0], "TEST/b.json": saved[1] + b"\r\n\r\n", "TEST/._b.json": b"\0", "notes.txt": b""}
    assert len({read_library(Options(documents=each)).digest for each in (clean, save(tmp_path / "messy", messy))}) == 1
    assert make_episode(SPLITS["test"][0], "T0", Options(documents=clean)).document == OWN[2]
    with pytest.raises(ValueError, match="have changed"):
        make_episode(0, "T0", Options(documents=clean, documents_digest="0" * 16))


def test_every_unusable_file_is_named_with_its_reason(tmp_path):
    bad = {
        "train/syntax.json": (b'{"a": ', "Expecting value"),
        "train/list.json": ([1], "must hold a JSON object"),
        "train/latin.json": (b'{"a": "\xe9"}', "utf-8"),
        "train/twice.json": (b'{"a": 1, "a": 2}', "duplicate key"),
        "train/thin.json": ({"a": 1, "b": True}, "needs two"),
        "train/huge.json": ({"a": "x" * MAX_FILE_BYTES}, "at most 65,536 bytes"),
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
