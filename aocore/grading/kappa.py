"""Agreement statistics from counts, and their intervals.

Each statistic takes counts that add up over subjects, with any leading axes, so that every
resample of a bootstrap is computed in one step.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats

RESAMPLES = 2000
# With fewer, resampling cannot see how much subjects differ, and the interval is far too narrow.
MIN_SUBJECTS_FOR_INTERVAL = 5


def cohen_kappa(confusion: np.ndarray, power: int = 0) -> np.ndarray:
    """Cohen's kappa of (..., k, k) counts; `power` 1 or 2 gives linear or quadratic weights.

    It is NaN where both graders used one category only.
    """
    steps = np.arange(confusion.shape[-1])
    distance = np.abs(steps[:, None] - steps)
    cost = (distance > 0) * distance**power
    by_chance = confusion.sum(-1, keepdims=True) * confusion.sum(-2, keepdims=True)
    observed = (cost * confusion).sum((-2, -1)) * confusion.sum((-2, -1))
    return 1 - _ratio(observed, (cost * by_chance).sum((-2, -1)))


def accuracy(confusion: np.ndarray) -> np.ndarray:
    """The share of (..., k, k) counts on the diagonal."""
    return _ratio(np.trace(confusion, axis1=-2, axis2=-1), confusion.sum((-2, -1)))


def share(part_and_whole: np.ndarray) -> np.ndarray:
    return part_and_whole[..., 0] / part_and_whole[..., 1]


def fleiss_kappa(pairs: np.ndarray) -> np.ndarray:
    """Fleiss' kappa from (..., k, k) counts of every ordered pair of grades given to one window.

    Those counts are symmetric, so Cohen's chance term becomes Fleiss' pooled one.
    """
    return cohen_kappa(pairs)


def grade_pairs(votes: np.ndarray) -> np.ndarray:
    """Ordered pairs of grades (n, k, k) from each window's number of votes per category (n, k)."""
    return votes[:, :, None] * (votes[:, None, :] - np.eye(votes.shape[1], dtype=votes.dtype))


def resampled_interval(
    counts_by_subject: np.ndarray,
    statistic: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> tuple[float, float]:
    """A 95% interval of `statistic` over counts (subjects, ...), resampling whole subjects.

    The percentiles are widened by Student's t, since plain ones cover too little with few subjects.
    """
    subjects = len(counts_by_subject)
    if subjects < MIN_SUBJECTS_FOR_INTERVAL:
        return np.nan, np.nan
    # Subjects with equal counts are drawn as one kind, which keeps resampling single windows cheap.
    kinds, copies = np.unique(counts_by_subject, axis=0, return_counts=True)
    drawn = rng.multinomial(subjects, copies / subjects, RESAMPLES)
    values = statistic(np.tensordot(drawn.astype(float), kinds, 1))
    values = values[np.isfinite(values)]
    if values.size == 0:
        return np.nan, np.nan
    widening = np.sqrt(subjects / (subjects - 1))
    tail = stats.norm.cdf(widening * stats.t.ppf(0.025, subjects - 1))
    low, high = np.quantile(values, [tail, 1 - tail])
    return float(low), float(high)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
