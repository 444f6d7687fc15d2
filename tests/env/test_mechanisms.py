"""The event log, the CRDTs, ownership and leases do what their names say."""

import json
from contextlib import suppress
from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from lost_update_env import make_env
from lost_update_env.core.operations import parse_operation, to_operation
from lost_update_env.edits import Append, Delete, Drop, Increase, Set, Together, force_all
from lost_update_env.state.content import Refusal
from lost_update_env.state.leaves import same
from lost_update_env.tasks.ownership import rule_for
from lost_update_env.tasks.parts.crdts import Replica
from lost_update_env.tasks.parts.event_log import EventLog

START = {"n": 1, "word": "a", "tags": ["a"], "box": {"members": ["a", "b"]}}
MEMBERS = ("box", "members")
ALL = ("set", "increase", "append", "remove", "delete", "patch")

paths = st.sampled_from([("n",), ("word",), ("tags",), MEMBERS])
words = st.sampled_from("abc")
edits = st.one_of(
    st.builds(Increase, st.just(("n",)), st.integers(-9, 9)),
    st.builds(Append, st.sampled_from([("tags",), MEMBERS]), words),
    st.builds(Drop, st.just(MEMBERS), words),
    st.builds(Set, paths, words),
)
events = edits | st.builds(Delete, paths) | words.map(lambda word: Together(("box",), (Set(("box", word), 1),)))


@given(events)
def test_an_operation_reads_back_as_its_edit(edit):
    assert parse_operation(json.dumps(to_operation(edit)), ALL) == edit


@given(st.lists(events | st.integers(0, 12)))
def test_compaction_keeps_the_state_and_the_numbers(steps):
    log, appended = EventLog(START), []
    for step in steps:
        if isinstance(step, int):
            log.compact(step)
            assert log.base >= min(step, len(appended))
        else:
            log.append(step)
            appended.append(step)
        assert log.snapshot == force_all(appended[: log.base], START)
        assert log.after(0) == list(enumerate(appended, 1))[log.base :]


@given(st.integers(0, 99), st.lists(events | st.integers(0, 4), max_size=10))
def test_the_events_that_an_agent_is_shown_replay_to_the_document(seed, steps):
    env = make_env("events", size="small")
    env.reset(seed)
    for step in [*env.episode.intent, *steps]:
        env.compact(step) if isinstance(step, int) else env.append_event(to_operation(step))
    shown = json.loads(env.events(0))
    replayed = force_all([parse_operation(event, ALL) for event in shown["events"]], shown["snapshot"])
    assert replayed == env.history.commits[-1].document


@given(st.lists(st.tuples(st.integers(0, 2), edits | st.integers(0, 2)), max_size=25))
def test_merges_commute_associate_and_are_idempotent(steps):
    replicas = [Replica.of(name, START, MEMBERS) for name in "xyz"]
    for who, step in steps:
        replicas[who] = replicas[who].merge(replicas[step]) if isinstance(step, int) else replicas[who].apply(step)
    x, y, z = replicas
    assert x.merge(y) == y.merge(x)
    assert x.merge(y).merge(z) == x.merge(y.merge(z))
    assert x.merge(x) == x
    assert x.merge(y).merge(y) == x.merge(y)
    if not any(isinstance(step, Set) and step.path == ("n",) for _, step in steps):
        total = sum(step.amount for _, step in steps if isinstance(step, Increase))
        assert reduce(Replica.merge, replicas).value()["n"] == START["n"] + total


@given(st.lists(edits.filter(lambda edit: not isinstance(edit, Set)), max_size=6), words)
def test_a_concurrent_add_survives_a_remove_and_an_observed_one_does_not(before, word):
    x = reduce(Replica.apply, before, Replica.of("x", START, MEMBERS))
    y = Replica.of("y", START, MEMBERS).merge(x)
    added = x.apply(Append(MEMBERS, word))
    assert word in y.apply(Drop(MEMBERS, word)).merge(added).value()["box"]["members"]
    assert word not in y.merge(added).apply(Drop(MEMBERS, word)).merge(added).value()["box"]["members"]


def test_the_last_writer_wins_and_a_grow_only_set_only_grows():
    x, y = (Replica.of(name, START, MEMBERS) for name in "xy")
    assert same(x.value(), START)
    y = y.apply(Set(("word",), "first"))
    assert y.merge(x.merge(y).apply(Set(("word",), "later"))).value()["word"] == "later"
    with suppress(Refusal):
        x = x.apply(Drop(("tags",), "a"))
    assert x.value()["tags"] == ["a"]


keys = st.lists(st.sampled_from(["a", "ab", "b"]), max_size=3).map(tuple)


@given(st.lists(keys, unique=True), keys)
def test_the_longest_prefix_of_whole_keys_decides(prefixes, path):
    rules = [{"prefix": ".".join(prefix)} for prefix in dict.fromkeys([*prefixes, ()])]
    expected = next(path[:n] for n in range(len(path), -1, -1) if n == 0 or path[:n] in prefixes)
    assert rule_for(rules, path)["prefix"] == ".".join(expected)


def test_a_key_without_readers_is_not_shown():
    env = make_env("ownership")
    env.reset(0)
    shown = json.loads(json.loads(env.read_state())["content"])
    assert (
        shown == {key: value for key, value in env.episode.document.items() if key != "vault"} != env.episode.document
    )


@given(st.integers(0, 999), st.lists(st.sampled_from(["read", "wait", "acquire"]), min_size=5, max_size=5))
def test_a_lease_expires_on_the_clock_whatever_the_calls(seed, fillers):
    env = make_env("lease", size="small")

    def holder_after(calls):
        env.reset(seed)
        while not (granted := json.loads(env.acquire()))["ok"]:
            pass
        for name in fillers[: granted["calls_left"] + calls - 1]:
            env.read(env.episode.uri) if name == "read" else getattr(env, name)()
        return json.loads(env.wait())["holder"]

    assert (holder_after(0), holder_after(1)) == ("you", "rival")
    assert json.loads(env.renew())["error"] == "not_held"
