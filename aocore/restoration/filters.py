"""Convolution and its inverses. Kernels are odd-sized and centred."""

from functools import lru_cache

import numpy as np
from scipy import fft

PSF_PX = 25
_REACH_PX = 16
_FADE_PX = 32
# In cycles per sensor pixel.
_CONE_BAND = (0.16, 0.33)
_COARSE_BAND = (0.04, 0.12)


def transfer(kernels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The half-plane spectra of kernels (..., k, k), as `rfft2` of this shape lays them out."""
    lags = np.arange(kernels.shape[-1]) - kernels.shape[-1] // 2
    along_y, along_x = (
        np.exp(-2j * np.pi * np.outer(frequencies, lags)).astype(np.complex64)
        for frequencies in (fft.fftfreq(shape[0]), fft.rfftfreq(shape[1]))
    )
    return along_y @ (kernels.astype(np.complex64) @ along_x.T)


def wiener_gain(psf: np.ndarray, log_damping: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """conj(H) / (|H|² + r f²), where ln r is the spectrum of the kernel `log_damping`.

    The factor f² keeps the gain at 1 for the mean, so grey values keep their meaning.
    """
    otf, log_ratio = transfer(np.stack([psf / psf.sum(), log_damping]), shape)
    f2 = (fft.fftfreq(shape[0])[:, None] ** 2 + fft.rfftfreq(shape[1]) ** 2).astype(np.float32)
    return otf.conj() / (otf.real**2 + otf.imag**2 + np.exp(log_ratio.real) * f2)


def wiener_by_region(
    pixels: np.ndarray,
    psfs: np.ndarray,
    log_damping: np.ndarray,
    strengths: np.ndarray,
    most_detail: np.ndarray | float = np.inf,
) -> np.ndarray:
    """Deconvolve each region of an even grid with its own kernels, fading one into the next.

    A region gets the share of that change that `strengths` gives, or as much of it as keeps its
    power at the cones' scale within `most_detail` times that of coarser things.
    """
    padded = np.pad(pixels, (_REACH_PX, 2 * _REACH_PX), "symmetric")
    restored = pixels.copy()
    limits = np.broadcast_to(most_detail, strengths.shape)
    row_spans, column_spans = map(_spans, pixels.shape, strengths.shape, strict=False)
    for row, column in np.argwhere(strengths):
        (rows, fade_y), (columns, fade_x) = row_spans[row], column_spans[column]
        height, width = (fft.next_fast_len(len(f) + 2 * _REACH_PX, True) for f in (fade_y, fade_x))
        block = padded[rows.start : rows.start + height, columns.start : columns.start + width]
        gain = wiener_gain(psfs[row, column], log_damping[row, column], block.shape)
        spectrum = fft.rfft2(block)
        shares = np.linspace(0, strengths[row, column], 17, dtype=np.float32)
        detail = _detail_ratios(spectrum, gain, shares, block.shape)
        share = shares[detail <= max(limits[row, column], detail[0])][-1]
        change = fft.irfft2(spectrum * (gain - 1) * share, block.shape)[_REACH_PX:, _REACH_PX:]
        restored[rows, columns] += change[: len(fade_y), : len(fade_x)] * np.outer(fade_y, fade_x)
    return restored


def _detail_ratios(
    spectrum: np.ndarray, gain: np.ndarray, shares: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Mean power in the cone band over that in the coarse band, at each share of the filter."""
    powers = []
    for band in _bands(shape):
        power, excess = abs(spectrum[band]) ** 2, gain[band] - 1
        terms = [power * abs(excess) ** 2, 2 * power * excess.real, power]
        powers.append(np.polyval(np.mean(terms, axis=1, dtype=float), shares))
    return powers[0] / (powers[1] + np.finfo(float).tiny)


@lru_cache(16)
def _bands(shape: tuple[int, ...]) -> list[np.ndarray]:
    per_px = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1]))
    return [(per_px > low) & (per_px < high) for low, high in (_CONE_BAND, _COARSE_BAND)]


def _spans(size: int, count: int) -> list[tuple[slice, np.ndarray]]:
    """Each region's extent along one axis, and its weights there. The weights sum to 1."""
    seams = np.arange(1, count)[:, None] * size / count
    beyond = np.clip((np.arange(size) + 0.5 - seams) / _FADE_PX + 0.5, 0, 1)
    weights = -np.diff(beyond, axis=0, prepend=1, append=0).astype(np.float32)
    extents = (slice(inside[0], inside[-1] + 1) for inside in map(np.flatnonzero, weights))
    return [(extent, weight[extent]) for extent, weight in zip(extents, weights, strict=True)]
