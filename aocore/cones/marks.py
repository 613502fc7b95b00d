"""Turning the network's map of cone mass into marks."""

import numpy as np
from scipy import ndimage

from aocore.cones.peaks import find_peaks

# The masses that a peak may be asked to hold: never more than the first, nor less than the last.
_THRESHOLDS = np.array([0.36, 0.28, 0.21, 0.15, 0.1])
# The network is never quite sure, so even a plain cone gets a little less than a whole mass.
_MASS_OF_A_CONE = 0.97
_CELL_PX = 8
_NEIGHBOURHOOD_CELLS = 1.5


def marks_from_mass(mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the places (n, 2) and masses of the likeliest cones. Sides are multiples of 8.

    The mass sums to the expected number of cones, so each neighbourhood keeps that many of its
    highest peaks. A faint peak then counts as a dim cone in a full mosaic, but not in a sparse one.
    """
    padded = np.pad(mass, 1)
    pairs = padded[1:] + padded[:-1]
    squares = pairs[:, 1:] + pairs[:, :-1]  # A cone's mass lies in 2 x 2 pixels.
    peaks_xy, masses = find_peaks(squares, squares > _THRESHOLDS[-1])
    peaks_xy -= 0.5

    rows, columns = np.floor_divide(mass.shape, _CELL_PX)
    column, row = np.clip((peaks_xy + 0.5) // _CELL_PX, 0, (columns - 1, rows - 1)).astype(int).T
    first_passed = np.searchsorted(-_THRESHOLDS, -masses).clip(max=len(_THRESHOLDS) - 1)
    counts = np.zeros((len(_THRESHOLDS), rows, columns), np.float32)
    np.add.at(counts, (first_passed, row, column), 1)
    expected = mass.reshape(rows, _CELL_PX, -1).sum(axis=1).reshape(rows, columns, -1).sum(axis=2)
    excess = ndimage.gaussian_filter(
        counts.cumsum(axis=0) - expected / _MASS_OF_A_CONE, _NEIGHBOURHOOD_CELLS, mode="constant", axes=(1, 2)
    )
    # How far down the list of thresholds the count of peaks meets the expected count.
    steps = np.clip(-excess[:-1] / (np.diff(excess, axis=0) + 1e-6), 0, 1).sum(axis=0)
    threshold = np.interp(steps[row, column], np.arange(len(_THRESHOLDS)), _THRESHOLDS)
    return peaks_xy[masses > threshold], masses[masses > threshold]
