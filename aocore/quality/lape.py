"""LAPE, the energy of the Laplacian (Pertuz 2013), in the 8-bit arithmetic of Sampson's range."""

import numpy as np

from aocore.geometry import crop_windows
from aocore.image import RetinalImage

_PIXELS_PER_BATCH = 200_000  # Fits the processor's cache.


def lape(grey_levels: np.ndarray) -> np.ndarray:
    """LAPE of each window in (..., rows, columns) of whole numbers from 0 to 255. It rises with
    sharpness, and with noise."""
    edges = [(0, 0)] * (grey_levels.ndim - 2) + [(1, 1)] * 2
    padded = np.pad(grey_levels.astype(np.int16), edges, mode="edge")
    # The kernel [1 4 1; 4 -20 4; 1 4 1] is [1 4 1] both ways, less 36 at the centre.
    across = padded[..., :-2] + padded[..., 2:] + 4 * padded[..., 1:-1]
    sixfold = across[..., :-2, :] + across[..., 2:, :] + 4 * across[..., 1:-1, :]
    sixfold -= 36 * padded[..., 1:-1, 1:-1]
    # Rounded as MATLAB does, halves upward; 16 is the first value whose square saturates.
    laplacian = np.clip((sixfold + 3) // 6, 0, 16)
    return np.minimum(laplacian * laplacian, 255).mean(axis=(-2, -1), dtype=np.float32)


def stretched_lape(windows: np.ndarray) -> np.ndarray:
    """LAPE of windows (n, rows, columns), each first stretched to 0..255."""
    levels = windows - windows.min(axis=(1, 2), keepdims=True).astype(np.float32)
    levels *= 255 / np.maximum(levels.max(axis=(1, 2), keepdims=True), 1e-30)
    return lape(np.rint(levels, out=levels))


def window_lape(image: RetinalImage, centres_xy: np.ndarray) -> np.ndarray:
    window_px = image.scale.window_px
    centres_xy = np.reshape(centres_xy, (-1, 2))
    batches = np.array_split(centres_xy, len(centres_xy) * window_px**2 // _PIXELS_PER_BATCH + 1)
    return np.concatenate(
        [stretched_lape(crop_windows(image.pixels, b, window_px)) for b in batches]
    )
