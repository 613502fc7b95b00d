"""The cone density of healthy eyes, and how far a measurement lies from it.

Densities are compared per square degree. Per mm², a long eye would look diseased, since it has the
same cones on a stretched retina.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from aocore.cones.normal import LEGRAS_HORIZONTAL_OVER_VERTICAL, LEGRAS_POINTS
from aocore.optics.magnification import NOMINAL_AXIAL_LENGTH_MM, um_per_deg
from aocore.visit.protocol import Meridian

NORMAL_LIMIT_Z = 2.0
FEWEST_SUBJECTS = 20
NOMINAL_MM2_PER_DEG2 = (um_per_deg(NOMINAL_AXIAL_LENGTH_MM) / 1000) ** 2
NORM_COLUMNS = ["meridian", "eccentricity_deg", "mean_per_deg2", "sd_per_deg2", "subjects"]
# A published value is itself the mean over a patch of retina, so it speaks for about this far.
_REACH_DEG = 0.25
_LEAST_COVERED_SHARE = 0.9
# Within about 8° of angle from one meridian, its neighbour's values are not needed.
_NEGLIGIBLE_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Norm:
    """`values` has the `NORM_COLUMNS`; `subjects` is NaN where their number is not known."""

    source: str
    values: pd.DataFrame

    def z_score(self, density_per_deg2: float, retinal_deg: ArrayLike) -> float:
        """Return how many SDs a density lies from the healthy mean, or NaN with no norm there.

        `retinal_deg` is (temporal, superior), of one point or of points spread over a region. A
        norm from few subjects is itself uncertain, so the score is adjusted by Student's t: about
        5% of new healthy eyes then lie beyond 2, whatever the number of subjects.
        """
        expected = self._at(np.reshape(np.asarray(retinal_deg, float), (-1, 2)))
        covered = np.isfinite(expected[:, 0])
        if not covered.any() or covered.mean() < _LEAST_COVERED_SHARE:
            return np.nan
        mean, sd, subjects = expected[covered].mean(axis=0)
        deviation = (density_per_deg2 - mean) / sd
        if np.isnan(subjects):
            return float(deviation)
        tail = special.stdtr(subjects - 1, -abs(deviation) / np.sqrt(1 + 1 / subjects))
        return float(-np.sign(deviation) * special.ndtri(tail))

    def band(self, meridian: Meridian, um_per_deg: float | None = None) -> pd.DataFrame:
        """Tabulate the normal range along a meridian: per mm² of this eye, or else per deg²."""
        if meridian not in self._profiles:
            return pd.DataFrame(columns=["eccentricity_deg", "mean", "low", "high"], dtype=float)
        known_deg = self._profiles[meridian][0]
        degrees = np.union1d(known_deg, np.arange(known_deg[0], known_deg[-1], _REACH_DEG))
        mean, sd, subjects = self._along(meridian, degrees).T
        limit = special.stdtrit(subjects - 1, special.ndtr(NORMAL_LIMIT_Z))
        reach = sd * np.nan_to_num(limit * np.sqrt(1 + 1 / subjects), nan=NORMAL_LIMIT_Z)
        densities = {"mean": mean, "low": np.maximum(mean - reach, 0), "high": mean + reach}
        per_unit = 1 if um_per_deg is None else (1000 / um_per_deg) ** 2
        return pd.DataFrame({"eccentricity_deg": degrees}).join(pd.DataFrame(densities) * per_unit)

    @cached_property
    def _profiles(self) -> dict[Meridian, np.ndarray]:
        """For each meridian, rows of eccentricity, mean, SD and subjects, from the fovea out."""
        outwards = self.values.sort_values("eccentricity_deg")
        return {
            Meridian(meridian): rows[NORM_COLUMNS[1:]].to_numpy(float).T
            for meridian, rows in outwards.groupby("meridian")
        }

    def _along(self, meridian: Meridian, eccentricity_deg: np.ndarray) -> np.ndarray:
        """Interpolate mean, SD and subjects (n, 3) in their logarithms; NaN beyond the table."""
        if meridian not in self._profiles:
            return np.full((len(eccentricity_deg), 3), np.nan)
        known_deg, *columns = self._profiles[meridian]
        found = np.exp([np.interp(eccentricity_deg, known_deg, np.log(c)) for c in columns]).T
        beyond_deg = np.abs(eccentricity_deg - np.clip(eccentricity_deg, *known_deg[[0, -1]]))
        found[~(beyond_deg <= _REACH_DEG)] = np.nan
        return found

    def _at(self, retinal_deg: np.ndarray) -> np.ndarray:
        """Blend the two nearest meridians by the squared cosine of the angle to each."""
        eccentricity_deg = np.hypot(*retinal_deg.T)
        total, weights = np.zeros((len(retinal_deg), 3)), np.zeros(len(retinal_deg))
        for meridian in Meridian:
            cosine = retinal_deg @ meridian.direction / np.maximum(eccentricity_deg, 1e-9)
            weight = np.where(cosine > np.sqrt(_NEGLIGIBLE_WEIGHT), cosine**2, 0)
            needed = weight > 0
            total[needed] += weight[needed, None] * self._along(meridian, eccentricity_deg[needed])
            weights += weight
        return total / np.where(weights > 0, weights, np.nan)[:, None]


@cache
def published_norm() -> Norm:
    """Return Legras's rtx1 values, which pool the meridians, shared out by their known ratio."""
    vertical = 2 / (1 + LEGRAS_HORIZONTAL_OVER_VERTICAL)
    rows = []
    for meridian in Meridian:
        is_horizontal = meridian in (Meridian.NASAL, Meridian.TEMPORAL)
        factor = NOMINAL_MM2_PER_DEG2 * (2 - vertical if is_horizontal else vertical)
        rows += [
            (meridian, p.eccentricity_deg, factor * p.mean_per_mm2, factor * p.sd_per_mm2, p.eyes)
            for p in LEGRAS_POINTS
        ]
    source = "Legras 2018 (rtx1, 109 healthy eyes; values at 2° and 6°, interpolated between)"
    return Norm(source, pd.DataFrame(rows, columns=NORM_COLUMNS))


def site_norm(subject_densities: pd.DataFrame) -> Norm:
    """Make a norm from one `density_per_deg2` for each healthy subject, meridian and eccentricity.

    A place with too few subjects is left out, so the norm may be empty.
    """
    by_place = subject_densities.groupby(["meridian", "eccentricity_deg"])["density_per_deg2"]
    places = by_place.agg(mean_per_deg2="mean", sd_per_deg2="std", subjects="count").reset_index()
    places = places[(places["subjects"] >= FEWEST_SUBJECTS) & (places["sd_per_deg2"] > 0)]
    count = f"fewer than {FEWEST_SUBJECTS}" if places.empty else f"up to {places['subjects'].max()}"
    return Norm(f"This site's healthy subjects ({count} at each place)", places)


def describe_z(z_score: float) -> str:
    """Put a z-score into words."""
    if np.isnan(z_score):
        return "no norm here"
    side = "within" if not is_abnormal(z_score) else "below" if z_score < 0 else "above"
    return f"{side} the normal range (z {format_z(z_score)})"


def is_abnormal(z_score: float) -> bool:
    """Tell whether a z-score, as it is printed, lies outside the normal range."""
    return abs(round(z_score, 1)) > NORMAL_LIMIT_Z


def format_z(z_score: float) -> str:
    return f"{z_score:+z.1f}".replace("-", "\N{MINUS SIGN}")
