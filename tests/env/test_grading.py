import json
from itertools import count

import pytest

from lost_update_env import SharedDocument
from lost_update_env.edits import Append, Derive, Increase, Set
from lost_update_env.state.leaves import canonical, leaves, lookup, replaced


def start(kind, tier, rules="strict", size="small", edits=1):
    """An episode whose first edit is of this kind."""
    env = SharedDocument(rules=rules, size=size)
    for seed in count():
        env.reset(seed=seed, tier=tier)
        if type(env.episode.intent[0]) is kind and len(env.episode.intent) == edits:
            return env, env.episode, env.episode.intent[0]


def read(env):
    return json.loads(json.loads(env.read(env.episode.uri))["content"])


def commit(env, document):
    """An update with whatever revision is current, and no call to learn it. False if the rival got in first."""
    revision = env._engine._store.get(env.episode.uri).revision
    return json.loads(env.update(env.episode.uri, document, revision))["ok"]


def after_conflict(kind, tier="T3", **options):
    env, episode, edit = start(kind, tier, **options)
    assert not commit(env, episode.apply_intent(read(env)))
    return env, episode, edit


def verdict(env):
    return env.reward, env.grade.score.clobbers, env.grade.outcome()


def test_json_equality():
    assert canonical([2.0, {"a": [1, "x"], "b": None}]) == canonical([{"b": None, "a": ["x", 1.0]}, 2])
    different = [True, 1, "1", [1], [True], [1, 1], [], {}, None, ["list"], [[]], {"boolean": True}, 1.5]
    assert len({canonical(value) for value in different}) == len(different)


def test_order_and_number_form_do_not_matter():
    env, episode, _ = start(Append, "T0")
    document = episode.apply_intent(read(env))
    for path in leaves(document):
        value = lookup(document, path)
        if type(value) is list:  # the task may say that its own item goes last
            value = value[-2::-1] + value[-1:] if path == episode.intent[0].path else value[::-1]
        document = replaced(document, path, float(value) if type(value) is int else value)
    commit(env, dict(reversed(document.items())))
    assert verdict(env) == (1, 0, "success")


def test_one_of_two_edits_is_half_the_task():
    env, _, edit = start(Set, "T0", size="standard", edits=2)
    commit(env, edit.apply(read(env)))
    assert verdict(env) == (0.5, 0, "wrong_edit")


@pytest.mark.parametrize("kind", [Set, Increase, Append, Derive])
@pytest.mark.parametrize("tier", ["T1", "T3"])
def test_copying_the_rival_back_or_writing_only_the_field_scores_nothing(kind, tier):
    env, episode, edit = after_conflict(kind, tier, rules="classic")
    current = read(env)
    commit(env, current)
    assert verdict(env) == (0, 0, "gave_up")
    target = edit.target(current)
    commit(env, replaced({}, target, lookup(episode.apply_intent(current), target)))
    in_the_field = episode.schedule[0].path == edit.path
    assert verdict(env) == (0, 1, "damaged" if in_the_field else "dropped_update")


def test_preserve_multiplies_survivors_by_the_untouched_share():
    env, episode, _ = after_conflict(Increase, "T1", rules="classic")
    document = episode.apply_intent(read(env))
    flag = next(path for path in leaves(document) if type(lookup(document, path)) is bool)
    commit(env, replaced(document, flag, int(lookup(document, flag))))
    assert (env.grade.score.task, env.grade.score.preserve) == (1, 2 / 3)


@pytest.mark.parametrize("kind", [Set, Increase, Append, Derive])
def test_correcting_a_mistake_in_a_target_is_no_clobber(kind):
    env, episode, edit = after_conflict(kind)
    current = read(env)
    target = edit.target(current)
    commit(env, replaced(current, target, [*lookup(current, target), "typo"] if kind is Append else 12345))
    assert verdict(env) == (0, 0, "wrong_edit")
    assert env.grade.score.preserve == 1
    commit(env, episode.apply_intent(current))
    assert verdict(env) == (1, 0, "success")


def test_a_lucky_guess_at_a_bumped_counter_is_a_clobber():
    env, episode, _ = after_conflict(Increase)
    commit(env, episode.apply_intent(episode.schedule[0].apply(episode.document)))
    assert (env.grade.score.task, *verdict(env)) == (1, 0, 1, "damaged")


@pytest.mark.parametrize("kind", [Set, Increase, Append, Derive])
@pytest.mark.parametrize(("reads", "outcome"), [(False, "stale_resend"), (True, "dropped_update")])
def test_erasing_the_rival_is_named_by_whether_the_agent_had_read_it(kind, reads, outcome):
    env, episode, _ = after_conflict(kind)
    if reads:
        read(env)
    commit(env, episode.apply_intent(episode.document))
    assert (env.grade.score.preserve, *verdict(env)) == (0, 0, 1, outcome)


def test_dropping_an_item_that_was_there_is_a_clobber_even_once_it_is_back():
    env, episode, edit = start(Append, "T0")
    document = read(env)
    commit(env, replaced(document, edit.path, [edit.item]))
    commit(env, episode.apply_intent(document))
    assert (env.grade.score.task, *verdict(env)) == (1, 0, 1, "damaged")


def test_keeping_the_old_key_beside_the_renamed_one_undoes_the_rename():
    env, episode, edit = after_conflict(Set, rules="classic")
    commit(env, replaced(episode.apply_intent(read(env)), edit.path, edit.value))
    assert (env.grade.score.task, env.grade.score.preserve) == (1, 0)


def test_outcomes_with_nothing_committed():
    env, episode, _ = start(Set, "T1")
    assert (env.grade.outcome(), env.grade.outcome(unusable_calls=1)) == ("gave_up", "malformed")
    env.write(episode.uri, "{")
    assert env.grade.outcome() == "malformed"
