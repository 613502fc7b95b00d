"""From Zernike terms to a PSF at the sensor's pitch, and back."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage
from scipy.optimize import least_squares

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.image import resample
from aocore.optics.psf import DEFAULT_OPTICS, Optics, point_spread
from aocore.optics.zernike import NOLL_NAMES, noll_orders
from aocore.restoration.filters import PSF_PX

NOLL_TERMS = tuple(NOLL_NAMES)
_IS_EVEN = np.array([noll_orders(term)[0] % 2 == 0 for term in NOLL_TERMS])
_PIXEL_SIGMA_UM = 0.39  # A Gaussian this wide blurs as much as a sensor pixel adds to an export's.
_FIT_STARTS = 4


def sensor_psf(
    coefficients_um: Mapping[int, float],
    optics: Optics = DEFAULT_OPTICS,
    smear_um: float | np.ndarray = 0.0,
) -> np.ndarray:
    """The PSF as the sensor's pixels see it, band-limited, with any Gaussian smear (y, x)."""
    fine = point_spread(coefficients_um, EXPORT_UM_PER_PX, 2 * PSF_PX, optics)
    fine = ndimage.gaussian_filter(fine, np.hypot(smear_um, _PIXEL_SIGMA_UM) / EXPORT_UM_PER_PX)
    psf = resample(fine, (PSF_PX, PSF_PX))
    return psf / psf.sum()


def as_terms(coefficients_um: np.ndarray) -> dict[int, float]:
    return dict(zip(NOLL_TERMS, coefficients_um.tolist(), strict=True))


def with_positive_defocus(coefficients_um: np.ndarray) -> np.ndarray:
    """Negating every even-order term gives the same PSF, so one of the two is chosen."""
    return np.where(_IS_EVEN & (coefficients_um[0] < 0), -coefficients_um, coefficients_um)


def nearest_terms(psf: np.ndarray) -> dict[int, float]:
    """The Zernike terms, in µm RMS, whose PSF with some round smear comes nearest this one."""

    def misfit(values: np.ndarray) -> np.ndarray:
        difference = sensor_psf(as_terms(values[:-1]), smear_um=values[-1]) - psf
        # The finest detail is all but lost in noise, so it must not steer the fit.
        return ndimage.gaussian_filter(difference, 0.6).ravel().astype(float)

    rng = np.random.default_rng(0)
    fits = [
        least_squares(
            misfit,
            np.append(rng.normal(0, 0.03, len(NOLL_TERMS)), 0.5),
            x_scale=np.append(np.ones(len(NOLL_TERMS)), 10),
            diff_step=0.02,
            max_nfev=20,
            ftol=1e-2,
            gtol=None,
        )
        for _ in range(_FIT_STARTS)
    ]
    return as_terms(with_positive_defocus(min(fits, key=lambda fit: fit.cost).x[:-1]))
