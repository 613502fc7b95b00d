"""Zernike polynomials in Noll's order, scaled to unit variance over the pupil."""

from math import isqrt

import numpy as np
from scipy.special import eval_jacobi

NOLL_NAMES = {
    4: "defocus",
    5: "oblique astigmatism",
    6: "vertical astigmatism",
    7: "vertical coma",
    8: "horizontal coma",
    9: "vertical trefoil",
    10: "oblique trefoil",
    11: "spherical aberration",
    12: "vertical secondary astigmatism",
    13: "oblique secondary astigmatism",
    14: "vertical quadrafoil",
    15: "oblique quadrafoil",
}


def noll_orders(noll_index: int) -> tuple[int, int]:
    """The radial order n and the azimuthal order m, which is negative for a sine term."""
    n = (isqrt(8 * noll_index - 7) - 1) // 2
    place = noll_index - n * (n + 1) // 2
    m = place - (place + n) % 2
    return n, m if noll_index % 2 == 0 else -m


def zernike(noll_index: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The polynomial at pupil coordinates, where the pupil is the unit disc (Noll 1976)."""
    n, m = noll_orders(noll_index)
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    radial = radius ** abs(m) * eval_jacobi((n - abs(m)) // 2, 0, abs(m), 2 * radius**2 - 1)
    if m == 0:
        return np.sqrt(n + 1) * radial
    return np.sqrt(2 * n + 2) * radial * (np.cos(m * angle) if m > 0 else np.sin(-m * angle))
