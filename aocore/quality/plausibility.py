"""Signs that an image is not what it is said to be: no retina, or not at its stated scale."""

import numpy as np
from scipy import fft

from aocore.geometry import UM_PER_PX_RANGE, ScaleSource
from aocore.image import RetinalImage

PERIODIC_WARNING = "This pattern repeats too exactly to be a retina, so no cones are counted."
_BLOCK_PX = 64
# In sensor pixels. A real mosaic loses its order within a few cones.
_FAR_LAGS_PX = (12, 26)
_PERIODIC_CORRELATION = 0.8
_SAMPLE_PX = 512
_MIRROR_COHERENCE = 0.6


def periodic_cells(sensor: np.ndarray, cells_shape: tuple[int, ...]) -> np.ndarray:
    """Mark the cells whose detail repeats exactly, as a test chart's or a dot grid's does."""
    size = min(_BLOCK_PX, *sensor.shape)
    starts = [np.linspace(0, side - size, -(-side // size)).astype(int) for side in sensor.shape]
    blocks = np.lib.stride_tricks.sliding_window_view(sensor, (size, size))[np.ix_(*starts)]
    # Each block is judged alone, so that a chart beside a retina is found too.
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


def scale_warning(image: RetinalImage) -> str:
    """Say so if the image was enlarged from pixels that its given scale makes far too coarse."""
    um_per_px, (_, coarsest) = image.scale.um_per_px, UM_PER_PX_RANGE
    in_doubt = image.scale.source is ScaleSource.GIVEN and 2 * um_per_px > coarsest
    if not in_doubt or mirror_coherence(image.infilled) < _MIRROR_COHERENCE:
        return ""
    return (
        f"The scale of {um_per_px:g} µm per pixel cannot be right, so no cones are counted. The "
        "image's spectrum shows that it was enlarged twofold, as rtx1 exports are: its scale may "
        f"be {um_per_px / 2:g}."
    )


def mirror_coherence(pixels: np.ndarray) -> float:
    """Measure, from 0 to 1, how far the finest detail only mirrors coarser detail.

    Interpolating to twice the size repeats each frequency f at f + 1/2, in step with it.
    """
    sides = [min(side, _SAMPLE_PX) // 2 * 2 for side in pixels.shape]
    top, left = np.subtract(pixels.shape, sides) // 2
    middle = pixels[top : top + sides[0], left : left + sides[1]]
    spectrum = fft.fft2((middle - middle.mean()) * np.outer(*map(np.hanning, sides)))
    coherences = []
    for along_x in (spectrum, spectrum.T):
        rows, columns = (abs(fft.fftfreq(side)) for side in along_x.shape)
        in_step = np.exp(1j * np.angle(along_x * np.roll(along_x, len(columns) // 2, 1).conj()))
        band = in_step[np.ix_(rows < 0.15, (fft.fftfreq(len(columns)) > 0.1) & (columns < 0.22))]
        coherences.append(abs(band.mean()))
    return float(min(coherences))
