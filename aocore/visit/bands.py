"""The range of healthy cone densities that a visit is drawn against."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aocore.cones.normal import CURCIO_SOURCE, LEGRAS_POINTS, curcio_density
from aocore.optics.magnification import NOMINAL_AXIAL_LENGTH_MM, um_per_deg
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG
from aocore.visit.findings import PER_MM2, DensityUnit
from aocore.visit.protocol import FURTHEST_LOCUS_DEG, Meridian

FEWEST_SUBJECTS_FOR_A_BAND = 20
_SDS = 2


@dataclass(frozen=True, eq=False)
class Band:
    """`ranges` has meridian, eccentricity_deg, mean, low and high; `points` has no meridian."""

    source: str
    ranges: pd.DataFrame
    points: pd.DataFrame


def published_band(unit: DensityUnit) -> Band:
    """Curcio's histology as the band and Legras's rtx1 values as points."""
    factor = 1 if unit == PER_MM2 else (um_per_deg(NOMINAL_AXIAL_LENGTH_MM) / 1000) ** 2
    degrees = np.linspace(UNRESOLVED_RADIUS_DEG, FURTHEST_LOCUS_DEG, 33)
    ranges = pd.concat(
        _ranges(degrees, *np.multiply(curcio_density(meridian, degrees), factor)).assign(
            meridian=meridian.value
        )
        for meridian in Meridian
    )
    legras = np.array([(p.eccentricity_deg, p.mean_per_mm2, p.sd_per_mm2) for p in LEGRAS_POINTS])
    source = f"{CURCIO_SOURCE}, mean ± {_SDS} SD" + ("" if unit == PER_MM2 else ", at 24 mm")
    return Band(source, ranges, _ranges(legras[:, 0], *(legras[:, 1:].T * factor)))


def site_band(subject_densities: pd.DataFrame) -> Band | None:
    """From one `density` for each healthy subject and locus; None until a locus has enough."""
    by_locus = subject_densities.groupby(["meridian", "eccentricity_deg"])["density"]
    loci = by_locus.agg(["mean", "std", "count"]).reset_index()
    loci = loci[loci["count"] >= FEWEST_SUBJECTS_FOR_A_BAND]
    if loci.empty:
        return None
    ranges = _ranges(loci["eccentricity_deg"], loci["mean"], loci["std"])
    source = f"This site's healthy subjects (up to {loci['count'].max()}), mean ± {_SDS} SD"
    return Band(source, ranges.assign(meridian=loci["meridian"]), ranges[:0])


def _ranges(eccentricity_deg: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "eccentricity_deg": eccentricity_deg,
            "mean": mean,
            "low": np.maximum(mean - _SDS * sd, 0),
            "high": mean + _SDS * sd,
        }
    )
