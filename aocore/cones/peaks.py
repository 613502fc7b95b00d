"""Local maxima to sub-pixel position."""

import numpy as np


def find_peaks(response: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres (n, 2) and heights of the allowed pixels that top their eight neighbours."""
    padded = np.pad(response, 1, constant_values=-np.inf)
    width = padded.shape[1]
    values = padded.ravel()
    at = np.flatnonzero(np.pad(allowed, 1))
    for step in (1, width, width - 1, width + 1):
        # Strict on one side only, so that two equal pixels give one peak.
        at = at[(values[at] > values[at - step]) & (values[at] >= values[at + step])]
    rows, columns = np.divmod(at, width)
    x, y = (
        whole - 1 + _vertex(values[at - step], values[at], values[at + step])
        for whole, step in ((columns, 1), (rows, width))
    )
    return np.column_stack([x, y]), values[at]


def _vertex(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where the parabola through three samples peaks; no offset at the image's edge."""
    rise, fall = peak - before, peak - after
    inner = np.isfinite(rise + fall)
    rise, fall = np.where(inner, rise, 1), np.where(inner, fall, 1)
    return 0.5 * (rise - fall) / (rise + fall)
