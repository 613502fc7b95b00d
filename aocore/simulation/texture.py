"""Random periodic fields with zero mean and unit variance."""

import numpy as np
from scipy import fft


def clouds(rng: np.random.Generator, size_px: int, slope: float, largest_px: float) -> np.ndarray:
    """Amplitude falls as frequency to the power -slope, for detail finer than `largest_px`."""
    fx, fy = _frequencies(size_px)
    return _shaped_noise(rng, (fx**2 + fy**2 + largest_px**-2) ** (-slope / 2))


def coarse_clouds(rng: np.random.Generator, size_px: int, finest_px: float) -> np.ndarray:
    """Make clouds with no detail finer than a Gaussian of this width leaves."""
    fx, fy = _frequencies(size_px)
    f2 = fx**2 + fy**2
    falling = (f2 + (25 * finest_px) ** -2) ** (-rng.uniform(0.3, 1.3) / 2)
    return _shaped_noise(rng, falling * np.exp(-2 * np.pi**2 * finest_px**2 * f2))


def blotches(rng: np.random.Generator, size_px: int, sigma_px: float) -> np.ndarray:
    return fibres(rng, size_px, sigma_px, sigma_px)


def fibres(rng: np.random.Generator, size_px: int, across_px: float, along_px: float) -> np.ndarray:
    """Noise smoothed by a Gaussian with these two widths, at a random angle."""
    fx, fy = _frequencies(size_px)
    turned = (fx + 1j * fy) * np.exp(1j * rng.uniform(0, np.pi))
    spread = (across_px * turned.real) ** 2 + (along_px * turned.imag) ** 2
    return _shaped_noise(rng, np.exp(-2 * np.pi**2 * spread))


def ripples(rng: np.random.Generator, size_px: int, period_px: float) -> np.ndarray:
    """A ring in the spectrum, as a mosaic has, but with no cones."""
    ring = np.hypot(*_frequencies(size_px)) * period_px - 1
    return _shaped_noise(rng, np.exp(-(ring**2) / (2 * rng.uniform(0.2, 0.5) ** 2)))


def speckle(rng: np.random.Generator, size_px: int, sigma_px: float) -> np.ndarray:
    """The bright, cone-like grains of scattered light."""
    intensity = blotches(rng, size_px, sigma_px) ** 2 + blotches(rng, size_px, sigma_px) ** 2
    return intensity / 2 - 1


def _frequencies(size_px: int) -> tuple[np.ndarray, np.ndarray]:
    return fft.rfftfreq(size_px).astype(np.float32), fft.fftfreq(size_px)[:, None].astype(
        np.float32
    )


def _shaped_noise(rng: np.random.Generator, amplitude: np.ndarray) -> np.ndarray:
    noise = rng.standard_normal((*amplitude.shape, 2), np.float32).view(np.complex64)[..., 0]
    noise *= amplitude
    noise[0, 0] = 0
    field = fft.irfft2(noise, (len(amplitude),) * 2, norm="forward")
    return field / (field.std() + 1e-30)
