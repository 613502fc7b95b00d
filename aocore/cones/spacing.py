"""Cone spacing from Yellott's ring in the power spectrum. It does not see lost cones."""

import numpy as np
from scipy import fft, ndimage

from aocore.cones.peaks import find_peaks

_ROWS_PER_PITCH = np.sqrt(3) / 2
_PITCH_RANGE_UM = (4.5, 15.0)
# The ring must stand this many times above the power law through the spectrum.
_LEAST_PROMINENCE = 1.5


def radial_power(pixels: np.ndarray, size_px: int = 256) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in cycles per pixel, to 0.5, and the mean power at each."""
    size_px = max(size_px, *pixels.shape)
    taper = np.outer(*(np.hanning(length + 2)[1:-1] for length in pixels.shape))
    centred = pixels - np.average(pixels, weights=taper)
    power = abs(fft.rfft2(centred * taper, (size_px, size_px))) ** 2 / (taper**2).sum()
    rings = np.rint(size_px * np.hypot(fft.rfftfreq(size_px), fft.fftfreq(size_px)[:, None]))
    radii = np.arange(size_px // 2 + 1)
    return radii / size_px, ndimage.mean(power, rings.astype(int), radii)


def yellott_spacing(pixels: np.ndarray, um_per_px: float) -> float:
    """The inter-cell distance in pixels, 2 s / sqrt(3) for a row spacing s; NaN with no ring."""
    per_px, power = radial_power(pixels)
    highest, lowest = (um_per_px / (pitch_um * _ROWS_PER_PITCH) for pitch_um in _PITCH_RANGE_UM)
    band = (per_px > 0.6 * lowest) & (per_px < 1.1 * highest)
    log_frequency = np.log(per_px[band])
    log_power = np.log(ndimage.gaussian_filter1d(power, 1.5)[band] + 1e-30)
    excess = log_power - np.polyval(np.polyfit(log_frequency, log_power, 1), log_frequency)
    allowed = (
        (per_px[band] > lowest) & (per_px[band] < highest) & (excess > np.log(_LEAST_PROMINENCE))
    )
    peaks_xy, heights = find_peaks(excess[None], allowed[None])
    if not len(heights):
        return np.nan
    ring_per_px = per_px[band][0] + peaks_xy[heights.argmax(), 0] * per_px[1]
    return 1 / (ring_per_px * _ROWS_PER_PITCH)


def hexagonal_density(intercell_distance: float) -> float:
    """Cones per unit area of a full mosaic with this spacing."""
    return 1 / (_ROWS_PER_PITCH * intercell_distance**2)


def hexagonal_spacing(density: np.ndarray) -> np.ndarray:
    """Return the centre-to-centre distance of an even mosaic with this many cones per unit area."""
    return 1 / np.sqrt(_ROWS_PER_PITCH * density)
