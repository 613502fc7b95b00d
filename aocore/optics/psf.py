"""The point spread function of an aberrated circular pupil (Lazareva 2017, equation 4)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from math import ceil

import numpy as np

from aocore.optics.zernike import zernike

# The eye's focal length in air. Its axial length in this place would widen the PSF by 45%.
FOCAL_LENGTH_MM = 16.6
# Sampling the pupil repeats the PSF every this many diffraction widths: 110 µm or more.
_PUPIL_SAMPLES = 64
_PUPIL_AXIS = (np.arange(_PUPIL_SAMPLES) + 0.5) * 2 / _PUPIL_SAMPLES - 1


@dataclass(frozen=True)
class Optics:
    """Neither default is confirmed for the rtx1."""

    wavelength_nm: float = 850.0
    pupil_mm: float = 6.0

    @property
    def cutoff_per_um(self) -> float:
        """The highest spatial frequency on the retina that the pupil passes."""
        return self.pupil_mm / (self.wavelength_nm * 1e-3 * FOCAL_LENGTH_MM)


DEFAULT_OPTICS = Optics()


def point_spread(
    coefficients_um: Mapping[int, float],
    um_per_px: float,
    size_px: int = 41,
    optics: Optics = DEFAULT_OPTICS,
    oversampling: int | None = None,
) -> np.ndarray:
    """The PSF (size_px, size_px), float32, with unit sum, centred on the middle of the array.

    `coefficients_um` maps Noll indices to RMS micrometres; pupil x runs along columns and y along
    rows. Each pixel is the mean of `oversampling` squared points, by default enough not to alias.
    """
    oversampling = oversampling or ceil(2 * optics.cutoff_per_um * um_per_px)
    transform = _pupil_to_retina(
        optics.cutoff_per_um * um_per_px / oversampling, size_px * oversampling
    )
    intensity = np.abs(transform @ _pupil_field(coefficients_um, optics) @ transform.T) ** 2
    binned = intensity.reshape(size_px, oversampling, size_px, oversampling).sum(axis=(1, 3))
    return binned / binned.sum()


def strehl_ratio(coefficients_um: Mapping[int, float], optics: Optics = DEFAULT_OPTICS) -> float:
    """The PSF's peak over that of the same pupil without aberrations."""
    transform = _pupil_to_retina(1 / 8, 129)
    peak = np.abs(transform @ _pupil_field(coefficients_um, optics) @ transform.T).max()
    return float((peak / _aperture().sum()) ** 2)


def _pupil_field(coefficients_um: Mapping[int, float], optics: Optics) -> np.ndarray:
    phase = np.zeros_like(_aperture())
    for noll_index, coefficient_um in coefficients_um.items():
        phase += float(2e3 * np.pi * coefficient_um / optics.wavelength_nm) * _mode(noll_index)
    return _aperture() * (np.cos(phase) + 1j * np.sin(phase))


@cache
def _aperture() -> np.ndarray:
    """The disc, with rim samples weighted by the share of them that lies inside."""
    radius = np.hypot(*np.meshgrid(_PUPIL_AXIS, _PUPIL_AXIS))
    return np.clip((1 - radius) * _PUPIL_SAMPLES / 2 + 0.5, 0, 1).astype(np.float32)


@cache
def _mode(noll_index: int) -> np.ndarray:
    return zernike(noll_index, *np.meshgrid(_PUPIL_AXIS, _PUPIL_AXIS)).astype(np.float32)


@lru_cache(maxsize=16)
def _pupil_to_retina(step_in_diffraction_widths: float, samples: int) -> np.ndarray:
    """A Fourier matrix: unlike an FFT, it samples the retina at any pitch."""
    positions = (np.arange(samples) - (samples - 1) / 2) * step_in_diffraction_widths
    return np.exp(-1j * np.pi * np.outer(positions, _PUPIL_AXIS)).astype(np.complex64)
