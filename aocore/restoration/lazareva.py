"""The steps of Lazareva, Asad and Slabaugh (2017), on images at the sensor's pitch."""

import numpy as np
from skimage.filters import butterworth
from skimage.restoration import richardson_lucy

from aocore.cones.hessian_log import find_cones
from aocore.geometry import crop_windows

FOREST_FILE = "psf_forest.npz"
BRIGHTEST_CONES = 50
WINDOW_PX = 10
_CELL_PX = 5
_ORIENTATIONS = 9
_TYPICAL_PITCH_PX = 4.5
_NOISE_CUTOFF_PER_PX = 0.42  # Just beyond the ring of the finest mosaic that the rtx1 resolves.
_PAD_PX = 16
_ITERATIONS = 20


def filter_noise(pixels: np.ndarray) -> np.ndarray:
    padded = np.pad(pixels, _PAD_PX, "symmetric")
    smooth = butterworth(padded, _NOISE_CUTOFF_PER_PX, high_pass=False, order=4)
    return smooth[_PAD_PX:-_PAD_PX, _PAD_PX:-_PAD_PX]


def brightest_cones(pixels: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Centres of the 50 strongest blobs whose windows lie wholly on retina, or as many as do."""
    cones_xy, strength = find_cones(pixels, _TYPICAL_PITCH_PX)
    whole = crop_windows(covered, cones_xy, WINDOW_PX).all(axis=(1, 2))
    return cones_xy[whole][np.argsort(-strength[whole])[:BRIGHTEST_CONES]]


def cone_features(pixels: np.ndarray, cones_xy: np.ndarray) -> np.ndarray:
    """The mean HoG (Dalal and Triggs) of windows on the cones: 2 x 2 cells of 9 orientations."""
    windows = crop_windows(pixels, cones_xy, WINDOW_PX)
    down, across = np.zeros((2, *windows.shape), np.float32)
    down[:, 1:-1] = windows[:, 2:] - windows[:, :-2]
    across[..., 1:-1] = windows[..., 2:] - windows[..., :-2]
    turn = np.arctan2(down, across) * np.float32(_ORIENTATIONS / np.pi) + _ORIENTATIONS
    cell = np.arange(WINDOW_PX) // _CELL_PX
    cells = 4 * np.arange(len(windows))[:, None, None] + 2 * cell[:, None] + cell
    histograms = np.bincount(
        (cells * _ORIENTATIONS + turn.astype(np.uint8) % _ORIENTATIONS).ravel(),
        np.sqrt(down**2 + across**2).ravel(),
        minlength=4 * len(windows) * _ORIENTATIONS,
    ).reshape(len(windows), -1)
    lengths = np.linalg.norm(histograms, axis=1, keepdims=True) + 1e-30
    return (histograms / lengths).mean(axis=0).astype(np.float32)


def deconvolve(pixels: np.ndarray, psf: np.ndarray) -> np.ndarray:
    """Richardson-Lucy, mirrored beyond the edges so that they do not darken."""
    floor, span = min(pixels.min(), 0), np.ptp(pixels)
    psf = np.maximum(psf, 0)
    padded = np.pad((pixels - floor) / span, len(psf), "symmetric")
    restored = richardson_lucy(padded, psf / psf.sum(), _ITERATIONS, clip=False)
    return floor + span * restored[len(psf) : -len(psf), len(psf) : -len(psf)]
