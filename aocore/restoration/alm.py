"""Blind deconvolution by the augmented Lagrangian method (Sroubek and Milanfar 2012).

It alternates over the image u and the kernel h >= 0 on (gamma / 2) |h * u - g|² + TV(u) + |h|₁.
With one image that drifts to the identity kernel, so h is fitted to the salient gradients only,
from coarse to fine.
"""

import numpy as np
from scipy import fft, ndimage

from aocore.image import resample
from aocore.restoration.filters import PSF_PX, transfer

_KERNEL_PX = (7, 9, 11)  # At each scale; the last is the sensor's.
_FITTED_PX = 256
_ALTERNATIONS = 4
_SPLITTING_STEPS = 8
_PAD_PX = 12
_SALIENT_SHARE = 0.2
# For images scaled to unit RMS gradient.
_FITTING_GAMMA = 25.0
_FINAL_GAMMA = 60.0
_GRADIENT_PENALTY = 1.5
_SPARSITY = 0.025


def estimate_psf(pixels: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """One PSF, from the square around the middle of the covered area."""
    top, left = (max(0, round(c) - _FITTED_PX // 2) for c in ndimage.center_of_mass(covered))
    square = pixels[top : top + _FITTED_PX, left : left + _FITTED_PX]
    kernel = np.pad(np.outer([1, 2, 1], [1, 2, 1]), _KERNEL_PX[0] // 2 - 1).astype(np.float32)
    for size in _KERNEL_PX:
        kernel = np.maximum(resample(kernel, (size, size)), 0)
        level = resample(square, tuple(round(n * size / _KERNEL_PX[-1]) for n in square.shape))
        for _ in range(_ALTERNATIONS):
            kernel = _fit_kernel(level, deconvolve(level, kernel, _FITTING_GAMMA), kernel)
    return np.pad(kernel, (PSF_PX - len(kernel)) // 2)


def deconvolve(pixels: np.ndarray, psf: np.ndarray, gamma: float = _FINAL_GAMMA) -> np.ndarray:
    """The image step: total variation, by shrinking the gradients and an FFT solve in turn."""
    rows, columns = pixels.shape
    unit = np.float32(np.sqrt(np.mean(np.diff(pixels) ** 2, dtype=float)) or 1)
    after = [fft.next_fast_len(n + 2 * _PAD_PX, True) - n - _PAD_PX for n in pixels.shape]
    sharp = np.pad(pixels / unit, [(_PAD_PX, n) for n in after], "symmetric")
    otf = transfer(psf / psf.sum(), sharp.shape)
    laplacian = transfer(np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]]), sharp.shape).real
    data = gamma * otf.conj() * fft.rfft2(sharp)
    system = gamma * abs(otf) ** 2 + _GRADIENT_PENALTY * laplacian
    multiplier = np.zeros((2, *sharp.shape), np.float32)
    for _ in range(_SPLITTING_STEPS):
        wanted = _gradients(sharp) + multiplier
        length = np.sqrt(wanted[0] ** 2 + wanted[1] ** 2) * _GRADIENT_PENALTY
        multiplier = wanted / np.maximum(length, 1)
        down, across = wanted - 2 * multiplier
        pull = np.roll(down, 1, 0) - down + np.roll(across, 1, 1) - across
        sharp = fft.irfft2((data + _GRADIENT_PENALTY * fft.rfft2(pull)) / system, sharp.shape)
    return unit * sharp[_PAD_PX : _PAD_PX + rows, _PAD_PX : _PAD_PX + columns]


def _fit_kernel(blurred: np.ndarray, sharp: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """The kernel step: an FFT solve, and a shrinkage onto non-negative values, in turn."""
    shape, reach = blurred.shape, len(kernel) // 2
    taper = np.outer(*(np.minimum(4 * np.hanning(n), 1) for n in shape)).astype(np.float32)
    edges = _gradients(sharp) * taper
    length = np.hypot(*edges)
    edges = fft.rfft2(edges * (length >= np.quantile(length, 1 - _SALIENT_SHARE)))
    cross = (edges.conj() * fft.rfft2(_gradients(blurred) * taper)).sum(axis=0)
    power = (abs(edges) ** 2).sum(axis=0)
    penalty = 0.3 * power.mean() + np.finfo(np.float32).tiny
    lags = np.ix_(*[np.arange(-reach, reach + 1)] * 2)
    feasible, multiplier = np.zeros((2, *shape), np.float32)
    feasible[lags] = kernel / kernel.sum()
    for _ in range(_SPLITTING_STEPS):
        solved = (cross + penalty * fft.rfft2(feasible - multiplier)) / (power + penalty)
        wanted = fft.irfft2(solved, shape) + multiplier
        feasible[lags] = np.maximum(wanted[lags] - _SPARSITY, 0)
        multiplier = wanted - feasible
    fitted = feasible[lags]
    return fitted / fitted.sum() if fitted.any() else kernel


def _gradients(pixels: np.ndarray) -> np.ndarray:
    return np.stack([np.roll(pixels, -1, axis) - pixels for axis in (0, 1)])
