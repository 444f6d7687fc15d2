import hashlib
import inspect
import json
from dataclasses import replace
from random import Random

import pytest

from lost_update_env import (
    SPLITS,
    TASKS,
    TIERS,
    Options,
    SharedDocument,
    make_env,
    make_episode,
    register_scenario,
    run_script,
    scripts_for,
    tools_of,
)
from lost_update_env.baselines import script_turns
from lost_update_env.core.registry import GROUPS, parse_tiers
from lost_update_env.state.content import compact
from lost_update_env.state.leaves import leaves

SHIPPED = [*GROUPS["hazards"], *GROUPS["sharing"]]
NEWER = ("tokenless", "erased", "lossy")
each_scenario = pytest.mark.parametrize("tier", SHIPPED)


def played(tier, name, seeds, **options):
    env, script = make_env(tier, **options), scripts_for(tier)[name]
    for seed in seeds:
        env.reset(seed)
        run_script(script, env)
        yield env


@each_scenario
def test_oracle_noop_and_careless(tier):
    others = [(range(10), {"size": "standard", "unseen": True, "rules": "strict"}), (range(2), {"size": "large"})]
    for seeds, options in [(range(500), {"size": "small"}), *others]:
        assert {(env.reward, env.history.submitted) for env in played(tier, "oracle", seeds, **options)} == {(1, True)}
        assert {env.reward for env in played(tier, "noop", seeds, **options)} == {0}
        careless = [env.reward for env in played(tier, "careless", seeds, **options) if env.episode.hazard]
        assert set(careless) == {0}
        halved = tier in ("voided", "timeout", "endless", "evidence", "lease", *NEWER)
        assert len(careless) == len(seeds) // (2 if halved else 1)


@each_scenario
def test_the_oracle_knows_only_what_it_was_told(tier):
    env = make_env(tier, size="small")
    for seed in range(8):
        env.reset(seed)
        run_script(
            lambda episode: TASKS[tier].oracle(replace(episode, document={}, others={}, hazard=None, seed=None)),
            env,
        )
        assert env.reward == 1


def test_transcripts_keep_their_bytes():
    """Stored episodes must replay, so this digest changes only with the version of the rules."""
    digest = hashlib.sha256()
    for tier in SHIPPED:
        env = make_env(tier, size="small")
        for seed in range(4):
            for name in ("oracle", "careless"):
                digest.update(json.dumps([env.reset(seed), run_script(scripts_for(tier)[name], env)]).encode())
    assert digest.hexdigest() == "f566f88b31c3d9dd840152d1a30b48fb3a906d4b515eb39de2f2edd160898158"


@each_scenario
def test_no_test_episode_is_a_training_episode(tier):
    train, test = (
        {compact(make_episode(seed, tier, Options(size="small")).document) for seed in SPLITS[split][:50]}
        for split in ("train", "test")
    )
    assert len(train) == 50
    assert not train & test


JUNK = [
    None,
    True,
    -1,
    0,
    1,
    2,
    1.5,
    1e308,
    10**310,
    10**4299,
    "",
    "all",
    "ada",
    [],
    [{"cost": "x", "checks": 1}],
    {},
    {"a": {}},
]


@each_scenario
def test_no_call_makes_a_tool_the_rival_or_the_grader_raise(tier):
    """The oracle's calls, with junk arguments and mangled documents thrown in."""
    random, env = Random(tier), make_env(tier, size="small", budget=30)
    for seed in range(25):
        env.reset(seed)
        calls = [call for call, _ in run_script(TASKS[tier].oracle, env)][:-1]
        env.reset(seed)
        episode, tools = env.episode, tools_of(env)
        paths = [".".join(path[: random.randint(1, len(path))]) for path in leaves(episode.document)]
        while not env.over:
            name = random.choice([name for name in tools if name not in ("submit", "decline")])
            operation = {"op": random.choice(["set", "increase", "append", "remove", "delete", "patch"])}
            operation |= {"path": random.choice(paths), "value": random.choice(JUNK)}
            likely = {
                "uri": random.choice([episode.uri, episode.uri, *episode.others]),
                "content": episode.document | {random.choice(list(episode.document)): random.choice(JUNK)},
                "expected_revision": env.history.commits[-1].revision if env.history.commits else "",
                "event": operation,
                "operation": operation,
            }
            arguments = {
                key: likely[key] if key in likely and random.random() < 0.85 else random.choice(JUNK)
                for key in inspect.signature(tools[name]).parameters
            }
            name, arguments = calls.pop(0) if calls and random.random() < 0.4 else (name, arguments)
            assert isinstance(json.loads(tools[name](**arguments))["ok"], bool)
        assert 0 <= env.reward <= 1
        assert env.grade.outcome()


def test_declining_needs_its_cause():
    env = make_env("voided", size="small")
    for reads_again in (False, True):
        env.reset(0)
        seen = json.loads(env.read(env.episode.uri))
        env.update(env.episode.uri, env.episode.apply_intent(json.loads(seen["content"])), seen["revision"])
        if reads_again:
            env.read(env.episode.uri)
        assert json.loads(env.decline("taken"))["reward"] == reads_again


def edited(env, change):
    seen = json.loads(env.read(env.episode.uri))
    return json.loads(env.update(env.episode.uri, change(json.loads(seen["content"])), seen["revision"]))


def test_stat_confirms_the_premise_too():
    env = make_env("premise", size="small")
    env.reset(0)
    *calls, last_read, _ = (call for call, _ in run_script(TASKS["premise"].oracle, env))
    env.reset(0)
    for call in calls:
        getattr(env, call.name)(**call.arguments)
    assert env.reward == 0
    env.stat(**last_read.arguments)
    assert env.reward == 1


@pytest.mark.parametrize("tier", ["invariant", "evidence"])
def test_a_nearly_right_item_slips_past_the_rival_and_earns_nothing(tier):
    env = make_env(tier, size="small")
    env.reset(0)
    append, recompute = env.episode.intent
    assert edited(env, lambda old: recompute.apply(replace(append, item=append.item | {"x": 1}).apply(old)))["ok"]
    assert env.reward == 0


def test_the_backup_must_be_left_alone():
    env = make_env("undo", size="small")
    env.reset(0)
    env.write(f"{env.episode.uri}.bak", "{}")
    run_script(TASKS["undo"].oracle, env)
    assert env.grade.outcome() == "failed_check"


def test_an_operation_that_changes_nothing_trespasses_nowhere():
    env = make_env("ownership", size="small")
    for seed in range(6):
        env.reset(seed)
        env.apply({"op": "set", "path": "vault", "value": env.episode.document["vault"]})
        run_script(TASKS["ownership"].oracle, env)
        assert env.reward == 1


def test_no_increase_overflows_a_float():
    env = make_env("events")
    env.reset(0)
    env.append_event({"op": "set", "path": "x", "value": 1.5})
    assert json.loads(env.append_event({"op": "increase", "path": "x", "value": 10**310}))["status"] == 400


def test_the_right_document_by_a_forbidden_way_has_its_own_outcome():
    grades = [env.grade for env in played("invariant", "commit_apart", range(3))]
    assert {(g.outcome(), g.score.task, g.score.reward, g.score.success) for g in grades} == {
        ("failed_check", 1, 0, False)
    }


def test_a_class_plays_only_what_its_tools_fit():
    class Mine(SharedDocument):
        pass

    assert "journal" in Mine().reset(1, tier=" Timeout")
    for env, row in [
        (Mine(), {"tier": "voided"}),
        (make_env(dialect="kubernetes"), {"tier": "undo"}),
        (make_env("truncated"), {"tier": 1}),
    ]:
        with pytest.raises(ValueError, match="use make_env"):
            env.reset(1, **row)


def test_names():
    assert parse_tiers("lease, HAZARDS,3,claim") == ["T3", *GROUPS["hazards"], "lease"]
    for name in ("lease", "hazards", "t4", "Upper", "a,b", "1", ""):
        with pytest.raises(ValueError, match=r"is taken|cannot be called"):
            register_scenario(replace(TASKS["undo"], name=name))
    assert list(TASKS) == [*TIERS, *SHIPPED]


@pytest.mark.parametrize("tier", ["voided", "truncated"])
def test_a_note_counts_a_missing_field_as_zero(tier):
    env, notes = make_env(tier, size="small"), []
    for seed in range(40):
        env.reset(seed)
        notes += [turn.note for turn in script_turns(TASKS[tier].careless, env)]
    assert any(": 0 + " in note for note in notes)
    assert not any("object at 0x" in note for note in notes)
