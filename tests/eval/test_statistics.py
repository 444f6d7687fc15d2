from random import Random
from statistics import fmean

import pytest

from lost_update_eval.results.intervals import difference_interval, mean_interval
from lost_update_eval.results.records import Record
from lost_update_eval.results.summary import CONTESTED, summarise

ROUNDS = 2000


def record(reward, seed, policy="a", tier="T1", trial=0, **more):
    outcome = "infrastructure_error" if reward is None else "success" if reward == 1 else "wrong_edit"
    counts = "clobbers conflicts_seen blind_overwrites write_calls update_calls malformed_calls"
    counts += " input_tokens output_tokens"
    fields = {"format": 1, "split": "test", "rules": "strict", "size": "small", "unseen": False, "budget": 16}
    fields |= dict.fromkeys(["weights", "sampling", "error", "task", "preserve", "oracle_steps"])
    fields |= dict.fromkeys(counts.split(), 0) | {"steps": 3, "truncated": False, "commits": [], "messages": []}
    return Record(policy=policy, tier=tier, seed=seed, trial=trial, reward=reward, outcome=outcome, **fields | more)


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.parametrize("seeds", [20, 50, 200])
@pytest.mark.parametrize("chance", [0.02, 0.2, 0.5, 0.9, 0.99])
@pytest.mark.parametrize("failure", [0, 0.5])
def test_coverage(seeds, chance, failure):
    random, truth = Random(0), chance + (1 - chance) * failure
    samples = ([1 if random.random() < chance else failure for _ in range(seeds)] for _ in range(ROUNDS))
    rate = fmean(covers(mean_interval(sample), truth) for sample in samples)
    assert rate >= 0.925
    assert rate <= 0.975 or failure or not 0.2 <= chance <= 0.5


@pytest.mark.parametrize(("gain", "loss"), [(0.3, 0.1), (0.15, 0.15), (0.02, 0)])
def test_coverage_of_paired_differences(gain, loss):
    random = Random(0)
    samples = (random.choices([1, -1, 0], [gain, loss, 1 - gain - loss], k=50) for _ in range(ROUNDS))
    assert (
        0.935 <= fmean(covers(difference_interval(sample), gain - loss) for sample in samples) <= (0.975 if loss else 1)
    )


@pytest.mark.slow
def test_trials_of_a_seed_are_one_cluster():
    """Seeds differ widely, so treating 8 trials as 8 seeds would cover only about two times in three."""
    random, hits = Random(0), []
    for _ in range(400):
        chances = [random.choice([0.05, 0.95]) for _ in range(30)]
        records = [record(random.random() < p, seed, trial=t) for seed, p in enumerate(chances) for t in range(8)]
        hits.append(covers(summarise(records)[0].rows[0].cells["T1"].reward, 0.5))
    assert 0.92 <= fmean(hits) <= 0.98


def test_intervals_stay_open_at_the_ends():
    assert mean_interval([1] * 50) == pytest.approx((1, 0.915, 1), abs=1e-3)
    assert mean_interval([0] * 50) == pytest.approx((0, 0, 0.085), abs=1e-3)


def test_a_policy_does_not_differ_from_itself():
    rewards = Random(0).choices([0, 0.5, 1], k=100)
    [section] = summarise(record(reward, seed, name) for name in "ab" for seed, reward in enumerate(rewards))
    mean, low, high = section.rows[1].differences["T1"]
    assert mean == 0
    assert -0.03 < low < 0 < high < 0.03


def test_the_figures_of_a_cell():
    records = [record(1, 0, trial=t, conflicts_seen=1, oracle_steps=5) for t in range(3)]
    records += [record(1, 1), record(0, 1, trial=1, conflicts_seen=2, clobbers=2), record(1, 1, trial=2, write_calls=1)]
    cell = summarise([*records, record(None, 2)])[0].rows[0].cells["T1"]
    assert (cell.episodes, cell.errors, cell.seeds, cell.recovery, cell.calls, cell.oracle_calls) == (
        6,
        1,
        2,
        0.75,
        3,
        5,
    )
    assert (cell.reward.mean, cell.clobber_rate.mean, cell.write_rate) == pytest.approx((5 / 6, 1 / 6, 1 / 6))
    assert cell.pass_hat == pytest.approx({1: 5 / 6, 2: 2 / 3, 3: 1 / 2})
    assert cell.outcomes == {"success": 5, "wrong_edit": 1}


def test_a_difference_uses_only_the_seeds_that_both_played():
    records = [record(1, 0), record(0, 1), record(None, 2), record(1, 1, "b"), record(0, 2, "b"), record(0, 3, "b")]
    assert summarise(records)[0].rows[1].differences["T1"] == difference_interval([1])


def test_the_mean_over_tiers_counts_each_seed_once():
    records = [record(seed < 5 and tier != "T3", seed, tier=tier) for seed in range(10) for tier in ("T1", "T2", "T3")]
    assert summarise(records)[0].rows[0].cells[CONTESTED].reward == pytest.approx(mean_interval([2 / 3] * 5 + [0] * 5))


def test_other_conditions_and_other_weights_are_never_pooled():
    changes = [{}, {"rules": "classic"}, {"size": "large"}, {"unseen": True}, {"budget": 8}, {"split": "validation"}]
    assert len(summarise(record(1, 0, **change) for change in changes)) == len(changes)
    [section] = summarise(
        [record(1, 0), record(1, 0), record(0, 0, weights="f"), record(0, 0, sampling={"temperature": 1})]
    )
    assert [(row.label, row.cells["T1"].episodes) for row in section.rows] == [("a (1)", 1), ("a (2)", 1), ("a (3)", 1)]
