"""95% intervals for the mean of bounded scores.

A few pseudo-counts are added at each bound before the normal interval is taken. That keeps it honest where the
sample has no spread: 50 successes in 50 give 0.91 to 1, not 1 to 1.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def mean_interval(scores: Sequence[float]) -> Estimate:
    """For independent scores from 0 to 1. On scores of only 0 and 1 this is the Agresti-Coull interval."""
    return _padded(scores, 0.0, Z**2 / 2)


def difference_interval(differences: Sequence[float]) -> Estimate:
    """For paired differences from -1 to 1. On scores of only 0 and 1 this is the Bonett-Price interval."""
    return _padded(differences, -1.0, 1.0)


def pass_hat(successes: int, trials: int, k: int) -> float:
    """The chance that k of these trials, drawn without replacement, all succeed: an unbiased estimate of pass^k."""
    return math.comb(successes, k) / math.comb(trials, k)


def _padded(values: Sequence[float], lowest: float, weight: float) -> Estimate:
    count = len(values) + 2 * weight
    centre = (math.fsum(values) + weight * (lowest + 1)) / count
    square = (math.fsum(value * value for value in values) + weight * (lowest**2 + 1)) / count
    margin = Z * math.sqrt((square - centre**2) / count)
    mean = fmean(values)
    return Estimate(mean, min(mean, max(lowest, centre - margin)), max(mean, min(1.0, centre + margin)))
