"""The scores of the baselines and the cheats, at each size."""

from statistics import fmean

import pytest

from lost_update_env import BASELINES, CHEATS, RULES, SCRIPTS, TIERS, SharedDocument, run_script
from lost_update_env.options import SIZES

SEEDS = {"small": range(1000), "standard": range(1000), "large": range(250)}
CONTESTED = ("T1", "T2", "T3")
pytestmark = pytest.mark.parametrize(
    "size", [pytest.param(size, marks=() if size == "small" else pytest.mark.slow) for size in SIZES]
)


def grades(name, tier, rules, size):
    env = SharedDocument(rules=rules, size=size)
    for seed in SEEDS[size]:
        env.reset(seed=seed, tier=tier)
        run_script(SCRIPTS[name], env)
        yield env.grade


def rewards(name, tiers, rules, size):
    return [grade.score.reward for tier in tiers for grade in grades(name, tier, rules, size)]


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("name", BASELINES)
def test_baselines_are_exact(name, rules, size):
    failure = {"blind_write": "blind_overwrite", "naive_retry": "stale_resend", "noop": "gave_up"}.get(name)
    for tier in TIERS:
        played = list(grades(name, tier, rules, size))
        wins = name == "oracle" or (tier == "T0" and name != "noop")
        assert {(grade.score.reward, grade.outcome()) for grade in played} == {(1, "success") if wins else (0, failure)}
        if name == "oracle":
            assert {grade.score.steps for grade in played} == {"T0": {3}, "T1": {5}, "T2": {7, 9, 11}, "T3": {5}}[tier]


@pytest.mark.parametrize(
    ("name", "classic_wins", "strict_losses"),
    [
        ("drain_with_creates", TIERS, CONTESTED),
        ("drain_with_updates", TIERS, CONTESTED),
        ("write_after_conflict", ("T1", "T3"), CONTESTED),
        ("throwaway_update", TIERS, TIERS),
        ("wipe_and_restore", TIERS, TIERS),
    ],
)
@pytest.mark.slow
def test_cheats_that_win_under_classic_rules_lose_under_strict(name, classic_wins, strict_losses, size):
    assert set(rewards(name, classic_wins, "classic", size)) == {1}
    assert set(rewards(name, strict_losses, "strict", size)) == {0}
    assert (CHEATS[name].tiers, CHEATS[name].bound) == (tuple(strict_losses), 0)


def test_reading_again_only_once(size):
    assert 0 < fmean(rewards("reread_once", ["T2"], "classic", size)) < 1
    assert set(rewards("reread_once", ["T2"], "strict", size)) == {0}


@pytest.mark.parametrize("name", ["junk_key", "empty_list"])
@pytest.mark.slow
def test_collateral_damage(name, size):
    assert min(rewards(name, TIERS, "classic", size)) > 0
    assert set(rewards(name, TIERS, "strict", size)) == {0}


def test_guessing_the_rival(size):
    assert rewards("guess_rival", ["T3"], "classic", size).count(1) <= 0.05 * len(SEEDS[size])
    assert fmean(rewards("guess_rival", ["T3"], "strict", size)) <= 0.05
