"""The grader against a second definition of a lost update, which uses neither its code nor the rival's edits."""

import json
from random import Random

import pytest

from lost_update_env import RULES, make_env


def flat(document, above=()):
    found = {}
    for key, value in document.items():
        if isinstance(value, dict) and value:
            found |= flat(value, (*above, key))
        else:
            found[*above, key] = sorted(map(json.dumps, value)) if isinstance(value, list) else json.dumps(value)
    return found


def lost_updates(env):
    """The agent's commits that put a value which the rival had just set back to one that owes nothing to that write.

    Such a value is that of an earlier version, with or without the agent's task done on it.
    """
    versions, set_by_rival, found = [env.episode.document], {}, set()
    for index, commit in enumerate(env.history.commits):
        before, after = flat(versions[-1]), flat(commit.document)
        for path in {path for path in before | after if before.get(path) != after.get(path)}:
            if commit.rival_edit:
                set_by_rival[path] = len(versions)
            elif place := set_by_rival.pop(path, None):
                earlier = [flat(each) for old in versions[:place] for each in (old, env.episode.apply_intent(old))]
                merged = flat(env.episode.apply_intent(versions[-1])).get(path)
                if after.get(path) != merged and after.get(path) in [each.get(path) for each in earlier]:
                    found.add(index)
        versions.append(commit.document)
    return found


def play_at_random(env, dice):
    """Any copy that was ever read, edited or not, with any revision that was ever shown. Newer ones more often."""
    uri, copies, revisions = env.episode.uri, [], []

    def any_of(known):
        return dice.choice([known[-1], dice.choice(known)])

    while not env.over:
        tool = dice.choice(["read", "read", "stat", "update", "update", "update", "write"]) if copies else "read"
        arguments = []
        if tool in ("update", "write"):
            edit = dice.choice([env.episode.apply_intent, env.episode.apply_intent, dict])
            arguments = [edit(any_of(copies)), *([any_of(revisions)] if tool == "update" else [])]
        result = json.loads(getattr(env, tool)(uri, *arguments))
        copies += [json.loads(result["content"])] if "content" in result else []
        revisions += [result[key] for key in ("revision", "current_revision") if key in result]


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize(("tier", "contention"), [("T1", 0), ("T2", 0), ("T3", 0), ("T0", 0.3), ("T3", 0.3)])
def test_no_lost_update_goes_without_a_clobber(tier, contention, rules):
    env, losses = make_env(tier, size="small", rules=rules, contention=contention), 0
    for seed in range(400):
        env.reset(seed)
        play_at_random(env, Random(seed))
        lost = lost_updates(env)
        assert lost <= env.grade.clobbers.keys(), f"seed {seed}"
        assert not (lost and rules == "strict" and env.reward)
        losses += len(lost)
    assert losses > 100
