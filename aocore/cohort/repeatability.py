"""How closely repeated measurements agree: the ICC, repeatability, and limits of agreement.

The ICCs are Shrout and Fleiss's (1979), and the rest is Bland and Altman's (1986).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from aocore.cohort.terms import NoEstimateError

FEWEST_SUBJECTS = 5
_Z_95 = 1.96
_TAILS = np.array([0.975, 0.025])
# A value, and the ends of its 95% interval.
_Estimate = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Repeatability:
    statistics: pd.DataFrame
    """statistic, value, ci_low and ci_high."""
    pairs: pd.DataFrame
    """For a Bland-Altman plot: each target's keys, and the `mean` and `difference` (first minus
    second) of its first two measurements."""
    subjects: int
    measurements: int
    unrepeated: int
    """Targets that were measured only once, and so left out."""


def measure_repeatability(
    table: pd.DataFrame, outcome: str, subject: str, within: Sequence[str] = ()
) -> Repeatability:
    """Measure the agreement of the rows that share a target, taking them in the table's order.

    A target is a subject, or each of their eyes or places if `within` names such columns. A
    subject's targets are not independent, so intervals have the degrees of freedom of subjects.
    """
    keys = [subject, *within]
    is_repeated = table.duplicated(keys, keep=False)
    rows = table[is_repeated]
    subjects = rows[subject].nunique()
    if subjects < FEWEST_SUBJECTS:
        raise NoEstimateError(
            f"Too few subjects: repeatability needs at least {FEWEST_SUBJECTS} who were measured "
            f"more than once, and has {subjects}."
        )
    by_target = rows.groupby(keys, observed=True, sort=False)
    values, target, order = rows[outcome].astype(float), by_target.ngroup(), by_target.cumcount()
    if (values.groupby(target).nunique() == 1).all():
        raise NoEstimateError(
            "Every repeat has exactly the first one's value. These are copies, and not repeated "
            "measurements."
        )
    first, second = (values[order == n].set_axis(target[order == n]).sort_index() for n in (0, 1))
    independent_share = subjects / len(first)

    estimates = _one_way(values, target, independent_share)
    if target.value_counts().nunique() == 1:
        grid = values.to_numpy()[np.lexsort((order, target))].reshape(len(first), -1)
        estimates |= _two_way(grid, independent_share)
    estimates |= _limits_of_agreement((first - second).to_numpy(), subjects)
    statistics = pd.DataFrame(
        [(name, *estimate) for name, estimate in estimates.items()],
        columns=["statistic", "value", "ci_low", "ci_high"],
    )
    pairs = rows.loc[order == 0, keys].reset_index(drop=True)
    pairs = pairs.assign(mean=(first + second) / 2, difference=first - second)
    return Repeatability(statistics, pairs, subjects, len(rows), int((~is_repeated).sum()))


def _one_way(
    values: pd.Series, target: pd.Series, independent_share: float
) -> dict[str, _Estimate]:
    """Estimate ICC(1,1) and the repeatability, by an analysis of variance with unequal counts."""
    counts, fitted = target.value_counts(), values.groupby(target).transform("mean")
    between_df, within_df = len(counts) - 1.0, float(len(values) - len(counts))
    between = ((fitted - values.mean()) ** 2).sum() / between_df
    within = ((values - fitted) ** 2).sum() / within_df
    typical_count = (len(values) - (counts**2).sum() / len(values)) / between_df
    between_df, within_df = len(counts) * independent_share - 1, within_df * independent_share
    within_sd = np.sqrt(within * np.append(1, within_df / special.chdtri(within_df, 1 - _TAILS)))
    return {
        "icc": _icc_from_f_ratio(between, within, between_df, within_df, typical_count),
        "within_subject_sd": tuple(within_sd),
        "coefficient_of_repeatability": tuple(_Z_95 * np.sqrt(2) * within_sd),
    }


def _two_way(grid: np.ndarray, independent_share: float) -> dict[str, _Estimate]:
    """Estimate ICC(2,1) and ICC(3,1), for when each column (targets, repeats) is one occasion."""
    targets, repeats = grid.shape
    target_effects, occasion_effects = (grid.mean(axis) - grid.mean() for axis in (1, 0))
    errors = grid - grid.mean() - target_effects[:, None] - occasion_effects
    between = repeats * (target_effects**2).sum() / (targets - 1)
    occasions = targets * (occasion_effects**2).sum() / (repeats - 1)
    error = (errors**2).sum() / ((targets - 1) * (repeats - 1))
    between_df = targets * independent_share - 1
    error_df = between_df * (repeats - 1)

    disagreement = (repeats - 1) * error + repeats * (occasions - error) / targets
    agreement = (between - error) / (between + disagreement)
    # Satterthwaite's degrees of freedom, for a mix of the occasions' and the errors' mean squares.
    of_occasions = repeats * agreement * occasions
    of_errors = (targets * (1 + (repeats - 1) * agreement) - repeats * agreement) * error
    mixed_df = (of_occasions + of_errors) ** 2 / (
        of_occasions**2 / (repeats - 1) + of_errors**2 / error_df
    )
    bounds = between / special.fdtri(between_df, mixed_df, _TAILS)
    return {
        "icc_agreement": (agreement, *((bounds - error) / (bounds + disagreement))),
        "icc_consistency": _icc_from_f_ratio(between, error, between_df, error_df, repeats),
    }


def _icc_from_f_ratio(
    between: float, within: float, between_df: float, within_df: float, repeats: float
) -> _Estimate:
    bounds = between / np.append(1, special.fdtri(between_df, within_df, _TAILS))
    return tuple((bounds - within) / (bounds + (repeats - 1) * within))


def _limits_of_agreement(differences: np.ndarray, subjects: int) -> dict[str, _Estimate]:
    mean, sd = differences.mean(), differences.std(ddof=1)
    reach = special.stdtrit(subjects - 1, 0.975) * sd / np.sqrt(subjects) * np.array([0, -1, 1])
    return {
        "mean_difference": tuple(mean + reach),
        # A limit's variance is about three times the mean's.
        "lower_limit_of_agreement": tuple(mean - _Z_95 * sd + np.sqrt(3) * reach),
        "upper_limit_of_agreement": tuple(mean + _Z_95 * sd + np.sqrt(3) * reach),
    }
