"""Telling change from noise, and fitting a yearly rate to values with known errors."""

from dataclasses import dataclass

import numpy as np
from scipy import special

# With some 30 regions to a visit, the usual 95% would mark one or two by chance in most eyes.
CHANGE_CONFIDENCE = 0.99
_RATE_CONFIDENCE = 0.95
DAYS_A_YEAR = 365.25


@dataclass(frozen=True)
class Rate:
    """A straight line's slope with its 95% interval, and its value at the first visit."""

    per_year: float
    low: float
    high: float
    at_first_visit: float


def is_beyond_noise(difference: float, sd: float, other_sd: float) -> bool:
    return abs(difference) > special.ndtri((1 + CHANGE_CONFIDENCE) / 2) * np.hypot(sd, other_sd)


def fit_rate(years: np.ndarray, values: np.ndarray, sds: np.ndarray) -> Rate:
    """Fit a line by weighted least squares, through two or more visits.

    Values that scatter about it by more than their SDs widen the interval. Less scatter never
    narrows it, since a few visits can lie on a line by chance.
    """
    weights = sds**-2.0
    mean_year, mean_value = (np.average(each, weights=weights) for each in (years, values))
    spread = np.sum(weights * (years - mean_year) ** 2)
    slope = np.sum(weights * (years - mean_year) * values) / spread
    residuals = values - mean_value - slope * (years - mean_year)
    scatter = np.sum(weights * residuals**2) / max(len(values) - 2, 1)
    reach = special.ndtri((1 + _RATE_CONFIDENCE) / 2) * np.sqrt(max(scatter, 1) / spread)
    at_first_visit = mean_value + slope * (years.min() - mean_year)
    return Rate(slope, slope - reach, slope + reach, at_first_visit)
