from collections import Counter

import pytest

from lost_update_env import SPLITS
from lost_update_train.rl.curriculum import Curriculum
from lost_update_train.rl.groups import RolloutStats, group_metrics, why_zero_variance
from lost_update_train.settings.recipe import CurriculumSettings


def curriculum(**settings):
    return Curriculum(CurriculumSettings(**{"window": 4, "stage_max_steps": None} | settings), seed=0)


def stages_after(curriculum, *steps):
    """Each step is a tier and its successes, such as "T0 1101"."""
    seen = []
    for step in steps:
        tier, results = step.split()
        curriculum.step((tier, result == "1") for result in results)
        seen.append(curriculum.state.stage)
    return seen


def test_a_stage_is_left_on_a_full_window_of_its_newest_tier():
    steps = ("T0 11", "T0 11", "T0 1111", "T1 1100", "T1 111", "T1 1", "T2 1111", "T3 1111")
    assert stages_after(curriculum(), *steps) == [0, 1, 1, 1, 1, 2, 3, 3]


def test_a_collapse_goes_back_a_stage_but_a_tier_that_was_never_learnt_does_not():
    assert stages_after(curriculum(), "T0 1111", "T1 0000", "T0 1100", "T0 00", "T0 0000", "T0 1111") == [
        1,
        1,
        1,
        0,
        0,
        1,
    ]


def test_the_window_holds_whole_steps():
    """Many processes make a step larger than the window. Its last rollouts are then those of one process."""
    assert stages_after(curriculum(), "T0 000000001111", "T0 111111111110") == [0, 1]


def test_a_fixed_schedule_and_a_flat_mix():
    fixed = curriculum(promote_at=None, demote_drop=None, stage_max_steps=2)
    assert stages_after(fixed, *["T0 1111"] * 3, *["T0 0000"] * 5) == [0, 1, 1, 2, 2, 3, 3, 3]
    assert stages_after(curriculum(stages=[{"T0": 1, "T3": 1}]), "T0 1111", "T3 1111", "T0 0000") == [0, 0, 0]


def test_episodes_follow_the_mix_and_come_from_the_training_split():
    episodes = [curriculum(stages=[{"T3": 6, "T0": 1, "T1": 3}]).episode(slot) for slot in range(50)]
    assert Counter(tier for tier, _ in episodes) == pytest.approx({"T0": 5, "T1": 15, "T3": 30}, abs=1)
    assert len({seed for _, seed in episodes}) == 50
    assert all(seed in SPLITS["train"] for _, seed in episodes)
    assert Curriculum(CurriculumSettings(), 1).episode(0) != Curriculum(CurriculumSettings(), 2).episode(0)


def played(reward, malformed=0, truncated=False):
    return RolloutStats("T1", 0, reward, 0, False, malformed, truncated, "", [{"tool_calls": [{}]}])


def test_groups_are_told_apart_by_their_extremes():
    rollouts = [played(reward) for reward in (1, 1, 0.7, 0.7, 0, 0, 1, 0.7)]
    assert group_metrics(rollouts, 2) == {"mixed_groups": 1, "all_good_groups": 1, "all_bad_groups": 2}


@pytest.mark.parametrize(
    ("rollout", "advice"),
    [
        (played(1), "harder"),
        (played(0, 1), "warm start"),
        (played(0, 0, True), "cut short"),
        (played(0), "temperature"),
    ],
)
def test_the_reason_for_ties(rollout, advice):
    assert advice in why_zero_variance([rollout] * 4)


def test_focus_draws_more_from_what_has_mixed_groups():
    def labels(tier, seed):
        return [f"format={('json', 'yaml')[seed % 2]}"]

    def counts(mixed):
        return {"mixed_groups": mixed, "all_good_groups": 20 - mixed, "all_bad_groups": 0}

    def shares(focus):
        curriculum = Curriculum(CurriculumSettings([{"T1": 1, "T3": 1}], focus=focus), 0, labels=labels)
        curriculum.count_groups(
            {"T1": counts(1), "T3": counts(15), "format=json": counts(1), "format=yaml": counts(15)}
        )
        drawn = [curriculum.episode(slot) for slot in range(1000)]
        return sum(tier == "T3" for tier, _ in drawn) / 1000, sum(seed % 2 for _, seed in drawn) / 1000

    assert shares(0) == pytest.approx((0.5, 0.5), abs=0.05)
    assert all(0.6 < half < whole for half, whole in zip(shares(0.5), shares(1), strict=True))
