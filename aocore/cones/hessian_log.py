"""The Hessian-LoG cone finder. It reports every bright blob, whether or not it is a cone."""

import numpy as np
from scipy import ndimage

from aocore.cones.peaks import find_peaks

_SIGMA_PER_PITCH = 0.2


def find_cones(pixels: np.ndarray, pitch_px: float) -> tuple[np.ndarray, np.ndarray]:
    """Sub-pixel centres (n, 2) and strengths of the maxima of -LoG that curve down both ways."""
    pixels = pixels.astype(np.float32, copy=False)
    flat = pixels - ndimage.uniform_filter(pixels, 2 * round(1.5 * pitch_px) + 1)
    sigma_px = _SIGMA_PER_PITCH * pitch_px
    dyy, dxy, dxx = (ndimage.gaussian_filter(flat, sigma_px, o) for o in ((2, 0), (1, 1), (0, 2)))
    response = -(dxx + dyy) * sigma_px**2
    is_blob = (response > 0) & (dxx * dyy > dxy**2)
    return find_peaks(response, is_blob)
