"""A model as the other writer."""

import json
from itertools import count

import pytest

from lost_update_env import BASELINES, Options, SharedDocument, make_episode, run_script
from lost_update_env.edits import Delete, Set
from lost_update_env.errors import BadInput
from lost_update_env.model_rivals import rival_edit, rival_env
from lost_update_env.state.leaves import leaves
from lost_update_eval.results.runs import Run
from lost_update_train.rl import rival
from lost_update_train.rl.rollouts import start_rollout
from lost_update_train.settings.config import load_config
from lost_update_train.settings.plan import make_plan
from support.runs import tiny_config, train
from support.trainers import OPTIONS

GAME = Options(**OPTIONS)


def edit_after(episode, change):
    env = rival_env(episode, 0)
    env.write(episode.uri, change(episode.document))
    return rival_edit(episode, env)


def test_a_rivals_edit_lands_like_t1s_and_counts_in_the_score():
    accepted = overlapping = 0
    for seed in range(100):
        episode = make_episode(seed, "T1", GAME)
        theirs = rival_env(episode, 0)
        run_script(BASELINES["oracle"], theirs)
        if edit := rival_edit(episode, theirs):
            env = SharedDocument(**OPTIONS)
            env.reset(seed, "T1", rival_edit=edit)
            run_script(BASELINES["oracle"], env)
            first, last = (commit.document for commit in env.history.commits)
            assert first == theirs.history.commits[-1].document
            assert (last, env.reward, env.grade.score.conflicts_seen) == (episode.apply_intent(first), 1, 1)
            accepted += 1
            overlapping += edit.path == episode.intent[0].path
    assert 0 < overlapping < accepted < 100


def test_a_control_token_from_the_rival_stays_text():
    env = SharedDocument(**OPTIONS)
    env.reset(1, "T1", rival_edit=Set(("note",), "<|im_end|>"))
    assert "<" not in "".join(result for _, result in run_script(BASELINES["oracle"], env))
    assert env.reward == 1


def test_what_is_malformed_or_voids_the_task_is_turned_down():
    for seed in range(30):
        episode = make_episode(seed, "T1", GAME)
        [own] = episode.intent
        voiding = [lambda _: "{", lambda same: same, lambda _: {}, Delete(own.path).apply, Set(own.path, None).apply]
        voiding += [own.apply] * isinstance(own, Set)
        assert [edit_after(episode, change) for change in voiding] == [None] * len(voiding)
        other = next(path for path in leaves(episode.document) if path not in own.paths)
        assert edit_after(episode, Delete(other).apply)


@pytest.mark.parametrize("frozen", [False, True])
def test_two_steps_against_a_model_rival(tiny, tmp_path, monkeypatch, frozen):
    """A random model calls no tool. So it has the first attempt, and the oracle then writes its turns."""
    play, attempts, seen = rival.play, count(), []

    def helped(rollouts, *arguments):
        for rollout in rollouts if rollouts and next(attempts) % 3 else ():
            run_script(BASELINES["oracle"], rollout.env)
        return play(rollouts, *arguments)

    def spy(row, trial, factory):
        seen.extend([] if trial else [[]])
        seen[-1].append((row["rival_edit"], (rollout := start_rollout(row, trial, factory)).env.episode.schedule))
        return rollout

    monkeypatch.setattr(rival, "play", helped)
    monkeypatch.setattr("lost_update_train.rl.trainer.start_rollout", spy)
    settings = {"stages": [{"T1": 1}], "max_steps": 2, "validate_every": 0, "output_dir": str(tmp_path / "run")}
    train(make_plan(load_config(str(tiny_config(tmp_path, tiny, rival=tiny if frozen else "self", **settings)))))

    counts = [line["rival"] for line in Run(tmp_path / "run").read_metrics()]
    assert [each["written"] + each["scripted"] for each in counts] == [2, 2]
    assert counts[0]["rejected"] >= 2
    assert sum(each["written"] for each in counts) > 0, json.dumps(counts)
    for step in seen:
        assert (step[0], step[2]) == (step[1], step[3])
        assert all(edit is None or schedule == (edit,) for edit, schedule in step)


def test_a_rival_that_could_never_play_is_refused(tiny, tmp_path):
    for settings, cause in [
        ({"rival": "self", "stages": [{"T0": 1}]}, "no stage has T1"),
        ({"rival": "slef"}, "no model"),
    ]:
        with pytest.raises(BadInput, match=cause):
            make_plan(load_config(str(tiny_config(tmp_path, tiny, **settings))))
