"""Proposing the fovea: the camera cannot resolve it, but cone density falls away all round it."""

from enum import StrEnum

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

_CELL_DEG = 0.5
_FEWEST_WINDOWS_A_CELL = 6
_FEWEST_CELLS = 24
# Nearer, counts run low; further out, the nasal and temporal retina differ.
_RING_DEG = (2.0, 7.0)
# In healthy eyes the contours of equal density are about this much wider than high.
_WIDTH_OVER_HEIGHT = 1.15
_CELL_SCATTER = 0.03  # of the logarithm of density, in a healthy eye
_WORST_SCATTER = 0.1
_WIDEST_GAP_DEG = 150.0
_WORST_ERROR_DEG = 0.25
_FURTHEST_FROM_FIXATION_DEG = 5.0


class FoveaSource(StrEnum):
    FIXATION = "fixation"
    PROPOSED = "proposed"
    CONFIRMED = "confirmed"


def propose_fovea(
    positions_deg: np.ndarray, densities: np.ndarray, fixation_deg: np.ndarray | None
) -> np.ndarray | None:
    """The centre of the contours of density, or None where they do not pin one down.

    Positions (n, 2) are in the montage's axes; densities are in any one unit.
    """
    cells = _cell_means(positions_deg, densities)
    if len(cells) < _FEWEST_CELLS:
        return None
    points, log_density = cells[:, :2], cells[:, 2]
    densest = points[log_density >= np.quantile(log_density, 0.9)].mean(axis=0)
    guess = np.array([*densest, np.log(_WIDTH_OVER_HEIGHT), np.median(log_density), -0.6, 0.0])
    for _ in range(3):
        radii = np.hypot(*(points - guess[:2]).T)
        ring = (radii >= _RING_DEG[0]) & (radii <= _RING_DEG[1])
        if ring.sum() < _FEWEST_CELLS:
            return None
        fit = least_squares(_misfit, guess, loss="cauchy", args=(points[ring], log_density[ring]))
        guess = fit.x
    centre, slope = guess[:2], guess[4]
    scatter = 1.48 * np.median(np.abs(fit.fun[:-2]))
    # Neighbouring cells share a tile's blur, so they count for less than their number.
    variance = np.diag(np.linalg.pinv(fit.jac.T @ fit.jac))[:2].sum() * 4 * max(scatter, 0.5) ** 2
    trusted = (
        slope < -0.2
        and scatter * _CELL_SCATTER <= _WORST_SCATTER
        and np.sqrt(variance) <= _WORST_ERROR_DEG
        and _widest_gap_deg(points[ring] - centre) <= _WIDEST_GAP_DEG
        and (
            fixation_deg is None
            or np.hypot(*(centre - fixation_deg)) <= _FURTHEST_FROM_FIXATION_DEG
        )
    )
    return centre if trusted else None


def _cell_means(positions_deg: np.ndarray, densities: np.ndarray) -> np.ndarray:
    """Rows of x, y and log density, one for each square cell with enough measured windows."""
    measured = densities > 0
    windows = pd.DataFrame(np.column_stack([positions_deg[measured], np.log(densities[measured])]))
    cells = windows.groupby([windows[0] // _CELL_DEG, windows[1] // _CELL_DEG])
    return cells.mean()[cells.size() >= _FEWEST_WINDOWS_A_CELL].to_numpy()


def _misfit(model: np.ndarray, points: np.ndarray, log_density: np.ndarray) -> np.ndarray:
    """Log density as a parabola in log elliptical distance, with weak priors on its shape."""
    x, y, log_aspect, level, slope, bend = model
    distance = np.hypot(points[:, 0] - x, (points[:, 1] - y) * np.exp(log_aspect))
    log_radius = np.log((distance + 0.1) / 4)
    expected = level + slope * log_radius + bend * log_radius**2
    priors = [(log_aspect - np.log(_WIDTH_OVER_HEIGHT)) / 0.1, bend / 0.2]
    return np.r_[(log_density - expected) / _CELL_SCATTER, priors]


def _widest_gap_deg(offsets: np.ndarray) -> float:
    x, y = offsets.T
    angles = np.sort(np.degrees(np.arctan2(y, x)))
    return float(np.diff(angles, append=angles[0] + 360).max())
