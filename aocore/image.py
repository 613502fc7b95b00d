"""A retinal image that is fit to analyse, and its copy at the sensor's resolution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft, ndimage

from aocore.errors import InputError
from aocore.geometry import WINDOW_UM, Scale

# A patch of fill that does not touch the border, as between a montage's tiles, is at least this
# wide. Smaller flat patches are saturated cones or clipped shadows.
_ENCLOSED_FILL_UM = 100.0
_INFILL_BLOCK_PX = 8


@dataclass(frozen=True, eq=False)
class RetinalImage:
    """Grey values (float32, in the file's own range) and which pixels hold retina."""

    pixels: np.ndarray
    covered: np.ndarray
    scale: Scale

    @classmethod
    def from_array(cls, pixels: np.ndarray, scale: Scale, opaque: np.ndarray | None = None) -> Self:
        """Check a 2-D array and find its black, white, transparent or non-finite fill."""
        if pixels.ndim != 2:
            raise InputError(f"An image has two dimensions; this array has {pixels.ndim}.")
        if min(pixels.shape) < scale.window_px:
            rows, columns = pixels.shape
            raise InputError(
                f"The image is too small: {columns} x {rows} pixels do not hold one "
                f"{WINDOW_UM:g} µm window of {scale.window_px} pixels."
            )
        pixels = pixels.astype(np.float32, copy=False)
        present = np.isfinite(pixels) if opaque is None else np.isfinite(pixels) & opaque
        values = pixels if present.all() else pixels[present]
        if values.size == 0:
            raise InputError("The image is blank: every pixel is transparent or not a number.")
        darkest, brightest = values.min(), values.max()
        if darkest == brightest:
            raise InputError("The image is constant: every pixel has the same grey value.")
        if values is not pixels:
            pixels = np.where(present, pixels, darkest)
        for level in (darkest, brightest):
            present &= ~_fill_at_level(pixels == level, scale)
        return cls(pixels, present, scale)

    @cached_property
    def infilled(self) -> np.ndarray:
        """The pixels with the nearest retina's mean in place of fill, so filters see no edge."""
        if self.covered.all() or not self.covered.any():
            return self.pixels
        starts = [np.arange(0, size, _INFILL_BLOCK_PX) for size in self.pixels.shape]
        total, count = (
            np.add.reduceat(np.add.reduceat(a, starts[1], 1, np.float32), starts[0], 0)
            for a in (self.pixels * self.covered, self.covered)
        )
        nearest = tuple(
            ndimage.distance_transform_edt(count == 0, return_distances=False, return_indices=True)
        )
        means = total[nearest] / count[nearest]
        blocks = np.ix_(*(np.arange(size) // _INFILL_BLOCK_PX for size in self.pixels.shape))
        return np.where(self.covered, self.pixels, means[blocks])

    @cached_property
    def sensor(self) -> np.ndarray:
        """The infilled pixels at the sensor's pitch, which loses nothing of an rtx1 export."""
        rows, columns = (round(n / self.scale.px_per_sensor_px) for n in self.pixels.shape)
        return resample(self.infilled, (rows, columns))

    @cached_property
    def sensor_covered(self) -> np.ndarray:
        nearest = (
            ((np.arange(new) + 0.5) * old / new).astype(np.intp)
            for old, new in zip(self.pixels.shape, self.sensor.shape, strict=True)
        )
        return self.covered[np.ix_(*nearest)]


def resample(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Band-limited resize with the outer edges aligned; it neither blurs nor aliases."""
    for axis in (1, 0):
        if pixels.shape[axis] != shape[axis]:
            spectrum = fft.dct(pixels, axis=axis, norm="forward")
            pixels = fft.idct(spectrum, n=shape[axis], axis=axis, norm="forward")
    return pixels


def rescale_points(
    points_xy: np.ndarray, from_shape: tuple[int, ...], to_shape: tuple[int, ...]
) -> np.ndarray:
    """Where points land when their image is resampled."""
    return (points_xy + 0.5) * np.divide(to_shape, from_shape)[::-1] - 0.5


def _fill_at_level(at_level: np.ndarray, scale: Scale) -> np.ndarray:
    """The patches of one extreme grey value that are fill, not clipped retina."""
    if np.count_nonzero(at_level) < scale.window_px // 4:
        return np.zeros_like(at_level)
    labels, _ = ndimage.label(at_level)
    areas = np.bincount(labels[at_level])
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    on_border = np.bincount(border, minlength=areas.size)
    is_fill = (on_border >= scale.window_px // 4) | (
        areas >= (_ENCLOSED_FILL_UM / scale.um_per_px) ** 2
    )
    is_fill[0] = False
    return is_fill[labels]
