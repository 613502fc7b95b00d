"""Contrast and sharpness. Neither changes with gain; noise raises both."""

from dataclasses import dataclass

import numpy as np

from aocore.geometry import crop_windows, window_grid
from aocore.image import RetinalImage, rescale_points

_MIN_COVERED_SHARE = 0.95


@dataclass(frozen=True, eq=False)
class Measures:
    """Values for each window (NaN where it is truncated), and their means."""

    window_contrast: np.ndarray
    window_sharpness: np.ndarray

    @property
    def contrast(self) -> float:
        return _mean_of_known(self.window_contrast)

    @property
    def sharpness(self) -> float:
        return _mean_of_known(self.window_sharpness)


def measure(
    image: RetinalImage, sensor: np.ndarray, centres_xy: np.ndarray | None = None
) -> Measures:
    """Measure `image.sensor` or a restoration of it, by default on the image's window grid.

    Contrast is a window's standard deviation over its mean. Sharpness is the RMS step between
    neighbouring sensor pixels over that deviation: 0 for a smooth ramp, 1.41 for white noise.
    """
    if centres_xy is None:
        centres_xy = window_grid(image.pixels.shape, image.scale.window_px)
    centres_xy = rescale_points(centres_xy, image.pixels.shape, sensor.shape)
    side = int(image.scale.window_px / image.scale.px_per_sensor_px)
    windows = crop_windows(sensor, centres_xy, side).reshape(-1, side * side)
    mean = windows.mean(axis=1)
    windows -= mean[:, None]
    variance = np.vecdot(windows, windows) / side**2
    square = windows.reshape(-1, side, side)
    steps = (np.diff(square, axis=axis).reshape(len(square), side * (side - 1)) for axis in (1, 2))
    step_power = sum(np.vecdot(step, step) for step in steps) / (2 * side * (side - 1))

    covered = np.count_nonzero(crop_windows(image.sensor_covered, centres_xy, side), axis=(1, 2))
    variance[(covered < _MIN_COVERED_SHARE * side**2) | (variance == 0)] = np.nan
    mean[mean <= 0] = np.nan
    return Measures(np.sqrt(variance) / mean, np.sqrt(step_power / variance))


def _mean_of_known(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else np.nan
