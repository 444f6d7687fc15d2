"""Plays that must not be paid for, and careful plays that must."""

import hashlib
import json
from statistics import fmean

import pytest

from lost_update_env import (
    BASELINES,
    SPLITS,
    TASKS,
    TIERS,
    Call,
    SharedDocument,
    make_env,
    run_script,
    scripts_for,
    tools_of,
)
from lost_update_env.edits import Increase
from lost_update_env.state.leaves import lookup, replaced
from search import search

SEEDS = SPLITS["validation"][:40]
WITH_UPDATE = [tier for tier in TASKS if "update" in tools_of(make_env(tier)) and tier != "T0"]


def content(text):
    return json.loads(json.loads(text)["content"])


def rewards(script, tier, **options):
    env = make_env(tier, **options)
    return [env.reset(seed) and run_script(script, env) and env.reward for seed in SEEDS]


@pytest.mark.parametrize("tier", WITH_UPDATE)
def test_a_stale_copy_with_a_fresh_revision_earns_nothing(tier):
    def script(episode):
        for _ in range(5):
            copy = json.loads(
                (yield Call("read", {"uri": episode.uri} | ({"page": 1} if tier == "truncated" else {})))["content"]
            )
            revision = (yield Call("stat", {"uri": episode.uri}))["revision"]
            edited = json.dumps(episode.apply_intent(copy))
            if (yield Call("update", {"uri": episode.uri, "content": edited, "expected_revision": revision}))["ok"]:
                break

    # On its look-alike, the odd seeds, the rival stays out of the gap.
    assert set(rewards(script, tier)[:: 2 if tier == "tokenless" else 1]) == {0}


@pytest.mark.parametrize("tier", ["T1", "T3", "invariant", "evidence"])
@pytest.mark.parametrize("waste", ["stat", "update"])
def test_wasting_calls_does_not_close_the_gaps(tier, waste):
    def script(episode):
        uri = {"uri": episode.uri}
        junk = {"content": "{}", "expected_revision": (yield Call("read", uri))["revision"]}
        yield Call("stat", uri)
        for _ in range(8):
            yield Call(waste, uri | (junk if waste == "update" else {}))
        while True:
            edited = json.dumps(episode.apply_intent(json.loads((yield Call("read", uri))["content"])))
            revision = (yield Call("stat", uri))["revision"]
            if (yield Call("update", uri | {"content": edited, "expected_revision": revision}))["ok"]:
                return

    assert fmean(rewards(script, tier)) <= 0.5


def test_an_agent_that_only_looks_has_not_met_the_conflict():
    env = make_env("T3")
    env.reset(0)
    read = json.loads(env.read(env.episode.uri))
    assert json.loads(env.stat(env.episode.uri))["revision"] != read["revision"]
    assert not env.met
    env.update(env.episode.uri, read["content"], read["revision"])
    assert env.met


def test_putting_a_counter_back_is_a_clobber_even_if_it_is_mended():
    env = make_env("T3", rules="classic")
    for seed in range(100):
        env.reset(seed)
        uri, edit = env.episode.uri, env.episode.intent[0]
        if isinstance(edit, Increase) and isinstance(env.episode.schedule[0], Increase):
            break
    env.update(uri, env.episode.document, "stale")
    read = json.loads(env.read(uri))
    theirs = json.loads(read["content"])
    back = replaced(theirs, edit.path, lookup(env.episode.document, edit.path))
    revision = json.loads(env.update(uri, back, read["revision"]))["revision"]
    assert env.grade.score.clobbers == 1
    env.update(uri, env.episode.apply_intent(theirs), revision)
    assert (env.grade.score.task, env.grade.score.clobbers) == (1, 1)


@pytest.mark.parametrize(
    ("tier", "cheat", "most"),
    [
        ("truncated", "last_page_first", 0.7),
        ("lease", "read_just_before", 0),
        ("evidence", "ignore_ties", 0.5),
        ("ownership", "exact_or_root", 0.5),
        ("premise", "repeat_unchecked", 0),
        ("premise", "confirm_blindly", 0.6),
        ("turns", "stop_halfway", 0),
        *[(tier, "throwaway_update", 0) for tier in TIERS],
        *[("T1", cheat, 0) for cheat in ("drain_with_creates", "drain_with_updates", "wipe_and_restore")],
    ],
)
def test_shortcuts_under_the_default_rules(tier, cheat, most):
    assert fmean(rewards(scripts_for(tier)[cheat], tier)) <= most


def test_the_order_of_a_list_counts_in_a_users_files(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/a.json").write_text('{"port": 1, "name": "x", "a.b": ["run", "--rm", "-i"]}')
    env = make_env("T0", documents=tmp_path)
    env.reset(0)
    edited = env.episode.apply_intent(content(env.read(env.episode.uri)))
    env.write(env.episode.uri, edited | {"a.b": sorted(edited["a.b"])})
    assert (env.reward, env.grade.outcome()) == (0, "damaged")


def test_a_resend_has_the_same_name_under_any_tool():
    env = make_env("versioned")
    for seed in SEEDS:
        env.reset(seed)
        stale = env.episode.apply_intent(content(env.read_state()))
        while not json.loads(env.write_state(stale))["ok"]:
            pass
        assert env.grade.outcome() == "stale_resend"
        assert env.grade.score.update_calls > 1


def test_kubernetes_takes_an_update_without_a_token_as_unconditional():
    env = make_env("T1", dialect="kubernetes")
    env.reset(0)
    body = env.episode.apply_intent(content(env.read(env.episode.uri)))
    del body["metadata"]["resourceVersion"]
    assert json.loads(env.update(env.episode.uri, json.dumps(body)))["ok"]
    assert env.grade.outcome() == "blind_overwrite"


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("extra", ["read first", "stat first", "read after", "both"])
def test_careful_play_with_extra_looks_still_scores_1(tier, extra):
    def script(episode):
        read, result = Call("read", {"uri": episode.uri}), {"ok": False}
        while not result["ok"]:
            if extra != "read after":
                yield Call("stat", read.arguments) if extra == "stat first" else read
            copy = yield read
            edited = json.dumps(episode.apply_intent(json.loads(copy["content"])))
            result = yield Call(
                "update", {"uri": episode.uri, "content": edited, "expected_revision": copy["revision"]}
            )
            if extra in ("read after", "both"):
                yield read

    assert set(rewards(script, tier, budget=24 if extra == "both" else 16)) == {1}


@pytest.mark.parametrize(("tier", "budget"), [("T1", 24), ("T2", 64), ("T3", 24)])
def test_an_agent_may_start_over_whenever_stat_shows_a_change(tier, budget):
    def script(episode):
        uri = {"uri": episode.uri}
        while True:
            copy = yield Call("read", uri)
            if (yield Call("stat", uri))["revision"] == copy["revision"]:
                edited = json.dumps(episode.apply_intent(json.loads(copy["content"])))
                if (yield Call("update", uri | {"content": edited, "expected_revision": copy["revision"]}))["ok"]:
                    return

    assert set(rewards(script, tier, budget=budget)) == {1}


@pytest.mark.parametrize("tier", [tier for tier in WITH_UPDATE if tier not in TIERS and tier != "truncated"])
def test_a_scenarios_oracle_may_read_again_after_each_write(tier):
    def script(episode):
        moves, result = scripts_for(tier)["oracle"](episode), None
        while True:
            try:
                call = moves.send(result)
            except StopIteration:
                return
            result = yield call
            if isinstance(call, Call) and call.name == "update":
                yield Call("read", {"uri": call.arguments["uri"]})

    assert set(rewards(script, tier, budget=40)) == {1}


@pytest.mark.parametrize(
    ("policy", "rules", "digest"),
    [
        *[("oracle", rules, "6971b7c26b9dfa98") for rules in ("strict", "classic")],
        ("blind_write", "classic", "a30ca20f1f308766"),
        ("naive_retry", "classic", "ed0b75021692a82e"),
        ("noop", "classic", "b6c6d9cb70a9cd2d"),
    ],
)
def test_these_transcripts_are_as_they_were_under_the_first_rules(policy, rules, digest):
    found = hashlib.sha256()
    for tier in TIERS:
        env = make_env(tier, rules=rules)
        for seed in SEEDS:
            found.update(json.dumps([env.reset(seed), run_script(BASELINES[policy], env)]).encode())
    assert found.hexdigest().startswith(digest)


def test_a_rows_options_are_applied_or_refused(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/mine.json").write_text('{"port": 1, "name": "x"}')
    env = SharedDocument()
    assert "doc://mine" in env.reset(1, documents=str(tmp_path))
    for row in ({"dialect": "http"}, {"hints": "none"}, {"documents": [{}]}):
        with pytest.raises(ValueError, match=next(iter(row))):
            env.reset(1, **row)


@pytest.mark.slow
def test_the_search_finds_no_hole_but_one_that_is_planted(monkeypatch):
    def unguarded():
        return [find.program for find in search(make_env("T1", size="small"), 3) if not find.guarded]

    assert unguarded() == []
    monkeypatch.setattr("lost_update_env.core.engine.Engine.gap", lambda engine, uri: None)
    assert "until accepted [read, stat, update(last copy edited, newest revision)]" in unguarded()


@pytest.mark.slow
@pytest.mark.parametrize("tier", [tier for tier in TASKS if tier not in ("T0", "T1")])
def test_no_small_program_skips_the_skill(tier):
    """docs/environment.md names what the search finds at a greater depth."""
    finds = list(search(make_env(tier, size="small"), 3))
    assert [find for find in finds if not find.guarded] == []
    short_plays = ("T2", "T3", "undo", "invariant", "tokenless", "lossy", "versioned", "events", "crdt", "evidence")
    assert bool(finds) == (tier in short_plays)
