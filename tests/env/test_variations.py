"""conflict_detail, hints, contention, dialects and a user's own documents."""

import hashlib
import json
from itertools import product

import pytest

from lost_update_env import (
    BASELINES,
    RULES,
    SCRIPTS,
    TIERS,
    Options,
    SharedDocument,
    make_env,
    make_episode,
    opening_messages,
    run_script,
    tools_of,
)
from lost_update_env.options import OPTIONS
from support.scripts import rewards

CONFLICT_DETAILS, DIALECTS, HINTS = (OPTIONS[name].choices for name in ("conflict_detail", "dialect", "hints"))
DIALECTS = DIALECTS[:5]  # test_dialects.py has the others
ONE_AT_A_TIME = [
    *({"conflict_detail": detail} for detail in CONFLICT_DETAILS[1:]),
    *({"dialect": dialect} for dialect in DIALECTS[1:]),
    *({"contention": chance} for chance in (0.3, 1)),
    {"hints": "none"},
]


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
    [{"contention": float("nan")}, {"contention": True}, {"dialect": "ftp"}, {"hints": None}, {"documents": ""}],
)
def test_a_bad_variation_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Options(**options)


def test_options_read_no_files(tmp_path):
    assert Options(documents=tmp_path / "missing").variations == {"documents": str(tmp_path / "missing")}


@pytest.mark.parametrize("tier, options", [("T1", {}), ("T1", {"dialect": "mcp", "hints": "none"}), ("lease", {})])
def test_the_error_for_wrong_arguments_names_no_class(tier, options):
    for name, tool in tools_of(make_env(tier, **options)).items():
        for arguments in ({"wrong": 1}, [1]):
            with pytest.raises(TypeError, match=rf"^{name}\(\) "):
                tool(**arguments)
