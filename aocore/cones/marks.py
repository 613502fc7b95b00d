"""Turning the network's map of cone mass into marks."""

import numpy as np
from scipy.spatial import cKDTree

from aocore.cones.peaks import find_peaks

_FAINTEST_MASS = 0.1
_SURE_MASS = 0.5
# A faint peak needs this share of the usual distance between neighbours, but no more than this
# many sensor pixels, clear of stronger ones.
_ROOM_SHARE = 0.82
_MOST_ROOM_PX = 3.7
_NEIGHBOURS = 6


def marks_from_mass(mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the places (n, 2) and masses of the cones.

    A faint peak with room around it is a dim cone. One that crowds a stronger peak is more likely a
    rod, or a lobe of that cone.
    """
    peaks_xy, masses = _peaks(mass, _FAINTEST_MASS)
    kept = _has_room(peaks_xy, masses)
    # Two cones that nearly touch give one peak, and leave the second one's mass beside it.
    left_over = np.pad(mass, 1)
    x, y = np.floor(peaks_xy[kept]).astype(np.intp).T + 1
    left_over[y[:, None] + [0, 0, 1, 1], x[:, None] + [0, 1, 0, 1]] = 0
    second_xy, second_masses = _peaks(left_over[1:-1, 1:-1], _SURE_MASS)
    return np.vstack([peaks_xy[kept], second_xy]), np.hstack([masses[kept], second_masses])


def _peaks(mass: np.ndarray, least_mass: float) -> tuple[np.ndarray, np.ndarray]:
    padded = np.pad(mass, 1)
    pairs = padded[1:] + padded[:-1]
    squares = pairs[:, 1:] + pairs[:, :-1]  # A cone's mass lies in 2 x 2 pixels.
    corners_xy, masses = find_peaks(squares, squares > least_mass)
    return corners_xy - 0.5, masses


def _has_room(peaks_xy: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Mark the peaks that are sure, or far enough from stronger ones."""
    kept = np.ones(len(masses), bool)
    faint = np.flatnonzero(masses < _SURE_MASS)
    if len(faint) and len(masses) > _NEIGHBOURS:
        tree = cKDTree(peaks_xy, balanced_tree=False, compact_nodes=False)
        distances_px, around = tree.query(peaks_xy[faint], _NEIGHBOURS + 1)
        is_stronger = masses[around] > masses[faint, None]
        room_px = np.where(is_stronger, distances_px, np.inf).min(axis=1)
        involved = np.unique(around)
        usual_px = np.zeros(len(masses))
        usual_px[involved] = tree.query(peaks_xy[involved], [2, 3, 4])[0].mean(axis=1)
        needed_px = np.minimum(_ROOM_SHARE * np.median(usual_px[around], axis=1), _MOST_ROOM_PX)
        kept[faint] = room_px > needed_px
    return kept
