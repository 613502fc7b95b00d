"""Signs that an image is not what it is said to be: no retina, or not at its stated scale."""

import numpy as np
from scipy import fft

PERIODIC_WARNING = "This pattern repeats too exactly to be a retina, so no cones are counted."
_BLOCK_PX = 64
# In sensor pixels. A real mosaic loses its order within a few cones.
_FAR_LAGS_PX = (12, 26)
_PERIODIC_CORRELATION = 0.8


def periodic_cells(sensor: np.ndarray, cells_shape: tuple[int, ...]) -> np.ndarray:
    """Mark the cells whose detail repeats exactly, as a test chart's or a dot grid's does."""
    size = min(_BLOCK_PX, *sensor.shape)
    starts = [np.linspace(0, side - size, -(-side // size)).astype(int) for side in sensor.shape]
    blocks = np.lib.stride_tricks.sliding_window_view(sensor, (size, size))[np.ix_(*starts)]
    detail = np.diff(blocks, axis=-1)[..., 1:, :] + np.diff(blocks, axis=-2)[..., 1:]
    nearest, furthest = (lag * size // _BLOCK_PX for lag in _FAR_LAGS_PX)
    padded = fft.next_fast_len(size + furthest, real=True)
    products = fft.irfft2(abs(fft.rfft2(detail, (padded, padded))) ** 2, (padded, padded))
    lags = np.minimum(np.arange(padded), padded - np.arange(padded))
    overlap = np.outer(*[np.maximum(1 - lags / (size - 1), 1e-3)] * 2)
    distance = np.hypot(lags, lags[:, None])
    # Both a peak and a trough are needed: a straight edge also matches itself along its length.
    far = (distance >= nearest) & (distance <= furthest)
    correlation = products[..., far] / overlap[far] / (products[..., :1, 0] + 1e-20)
    periodic = (correlation.max(axis=-1) > _PERIODIC_CORRELATION) & (
        correlation.min(axis=-1) < -0.1
    )
    block_of_cell = (
        np.arange(cells) * len(along) // cells
        for cells, along in zip(cells_shape, starts, strict=True)
    )
    return periodic[np.ix_(*block_of_cell)]
