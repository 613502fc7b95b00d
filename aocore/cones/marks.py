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
    padded = np.pad(mass, 1)
    pairs = padded[1:] + padded[:-1]
    squares = pairs[:, 1:] + pairs[:, :-1]  # A cone's mass lies in 2 x 2 pixels.
    peaks_xy, masses = find_peaks(squares, squares > _FAINTEST_MASS)
    peaks_xy -= 0.5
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
    return peaks_xy[kept], masses[kept]
