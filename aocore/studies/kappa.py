"""Agreement statistics from counts, and their intervals.

Each statistic takes counts that add up over subjects, with any leading axes, so that every
resample of a bootstrap is computed in one step.
"""

from collections.abc import Callable, Collection
from functools import lru_cache

import numpy as np
from scipy import special

Statistic = Callable[[np.ndarray], np.ndarray]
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


class Bootstrap:
    """Intervals from resampling whole subjects. Statistics of one table share one draw."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._draw = lru_cache(maxsize=1)(self._draw_anew)

    def intervals(
        self, counts_by_subject: np.ndarray, statistics: Collection[Statistic]
    ) -> list[tuple[float, float]]:
        """The 95% interval of each statistic over counts (subjects, ...).

        The percentiles are widened by Student's t: plain ones cover too little with few subjects.
        """
        subjects = np.count_nonzero(counts_by_subject.reshape(len(counts_by_subject), -1).any(1))
        if subjects < MIN_SUBJECTS_FOR_INTERVAL:
            return [(np.nan, np.nan)] * len(statistics)
        kinds, copies = counts_by_subject, np.ones(len(counts_by_subject), int)
        if len(kinds) > RESAMPLES:  # As when each window is its own subject; then most are alike.
            kinds, copies = np.unique(counts_by_subject, axis=0, return_counts=True)
        resampled = np.tensordot(self._draw(tuple(copies.tolist())), kinds, 1)
        widening = np.sqrt(subjects / (subjects - 1))
        tail = special.ndtr(widening * special.stdtrit(subjects - 1, 0.025))
        return [_percentiles(statistic(resampled), tail) for statistic in statistics]

    def _draw_anew(self, copies: tuple[int, ...]) -> np.ndarray:
        subjects = sum(copies)
        return self._rng.multinomial(subjects, np.divide(copies, subjects), RESAMPLES).astype(float)


def _percentiles(values: np.ndarray, tail: float) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [tail, 1 - tail]) if values.size else (np.nan, np.nan)
    return float(low), float(high)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    positive = np.where(denominator > 0, denominator, np.nan)
    return numerator / positive
