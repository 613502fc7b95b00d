"""Published cone densities of healthy eyes. The two sources differ by up to 30%.

Legras 2018 measured 109 living eyes with the rtx1, and gives the default norm. Curcio 1990 is the
histology of 7 people, and shapes the simulator's retina.
"""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class NormalPoint:
    eccentricity_deg: float
    mean_per_mm2: float
    sd_per_mm2: float
    eyes: int


LEGRAS_POINTS = (NormalPoint(2, 28884, 3692, 109), NormalPoint(6, 15843, 1598, 109))
LEGRAS_HORIZONTAL_OVER_VERTICAL = 1.14


def curcio_density(meridian: str, eccentricity_deg: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and SD per mm² on the nasal, temporal, superior or inferior retina."""
    known_deg, mean, sd = np.log(_curcio_rows(meridian))
    log_deg = np.log(np.maximum(eccentricity_deg, 1e-6))
    return np.exp(np.interp(log_deg, known_deg, mean)), np.exp(np.interp(log_deg, known_deg, sd))


@cache
def _curcio_rows(meridian: str) -> np.ndarray:
    with Path(__file__).with_name("curcio_1990.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["meridian"] == meridian]
    return np.array(
        [[row[c] for row in rows] for c in ("ecc_deg", "mean_per_mm2", "sd_per_mm2")], float
    )
