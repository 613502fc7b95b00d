"""What is left of an eye's aberrations after the camera's correction."""

import numpy as np

from aocore.optics.psf import Optics

# Noll index: (mean, SD) in µm RMS, for well-corrected left eyes at 6 mm (Thibos 2002).
THIBOS_UM = {
    4: (0.33498, 0.37288),
    5: (-0.01923, 0.20386),
    6: (-0.16996, 0.25644),
    7: (-0.03194, 0.16778),
    8: (0.00169, 0.10522),
    9: (-0.0206, 0.11461),
    10: (-0.00335, 0.09373),
    11: (0.09417, 0.09828),
    12: (-0.00966, 0.04972),
    13: (0.00864, 0.02862),
    14: (-0.01067, 0.04564),
    15: (-0.01716, 0.03454),
}


def random_aberrations(rng: np.random.Generator, rms_um: float) -> dict[int, float]:
    """Coefficients with this total RMS.

    The mirror removes low orders best, so the mix lies anywhere between an uncorrected eye's
    and an even one.
    """
    evenness = rng.uniform(0, 0.8)
    spread = np.array([sd for _, sd in THIBOS_UM.values()]) ** (1 - evenness)
    coefficients = rng.normal(0, spread)
    coefficients *= rms_um / np.linalg.norm(coefficients)
    return dict(zip(THIBOS_UM, coefficients.tolist(), strict=True))


def random_optics(rng: np.random.Generator) -> Optics:
    """Any camera that the shipped models are meant to cover."""
    return Optics(wavelength_nm=rng.uniform(750, 850), pupil_mm=rng.triangular(4, 6, 7))
