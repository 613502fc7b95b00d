"""The camera's field, image scale and square windows.

Points are (x, y) in pixels, 0-based, at pixel centres. Shapes are (rows, columns).
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from aocore.errors import InputError

RTX1_FIELD_DEG = 4.0
RTX1_EXPORT_PX = 1500
RTX1_PX_PER_DEG = RTX1_EXPORT_PX / RTX1_FIELD_DEG
SENSOR_PX_PER_DEG = RTX1_PX_PER_DEG / 2
# An export and the sensor in an eye of 24 mm.
EXPORT_UM_PER_PX = 0.7726
SENSOR_UM_PER_PX = 2 * EXPORT_UM_PER_PX
WINDOW_UM = 50.0
# Above this range a pixel is half a cone spacing wide; below it the unit is surely mistyped.
UM_PER_PX_RANGE = (0.1, 2.5)


class ScaleSource(StrEnum):
    GIVEN = "given"
    BENNETT = "bennett"
    METRICKS = "metricks"
    ASSUMED = "assumed-24mm"


@dataclass(frozen=True)
class Scale:
    """How large a pixel is. With an `ASSUMED` source, micrometres serve only to size windows."""

    um_per_px: float
    px_per_deg: float | None = None
    source: ScaleSource = ScaleSource.GIVEN

    def __post_init__(self) -> None:
        finest, coarsest = UM_PER_PX_RANGE
        if not finest <= self.um_per_px <= coarsest:
            raise InputError(
                f"A scale of {self.um_per_px:g} µm per pixel cannot be used: cones can be measured "
                f"from {finest:g} to {coarsest:g}. An rtx1 export has about 0.77."
            )

    @property
    def px_per_mm(self) -> float | None:
        return None if self.source is ScaleSource.ASSUMED else 1000 / self.um_per_px

    @property
    def window_px(self) -> int:
        return round(WINDOW_UM / self.um_per_px)

    @property
    def px_per_sensor_px(self) -> float:
        if self.px_per_deg is None:
            return SENSOR_UM_PER_PX / self.um_per_px
        return self.px_per_deg / SENSOR_PX_PER_DEG


def window_grid(shape: tuple[int, ...], window_px: int) -> np.ndarray:
    """Centres (n, 2), row by row, of windows at half-window steps, the last flush with the edge."""
    y, x = (
        np.union1d(np.arange(0, size - window_px, window_px // 2), [size - window_px])
        for size in shape
    )
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2) + (window_px - 1) / 2


def window_corners(centres_xy: np.ndarray, window_px: int) -> np.ndarray:
    """The top-left pixel (n, 2) of the whole-pixel window nearest each centre."""
    return np.floor(np.reshape(centres_xy, (-1, 2)) - window_px / 2 + 1).astype(np.intp)


def window_sums(values: np.ndarray, centres_xy: np.ndarray, window_px: int) -> np.ndarray:
    """Sum of an image over each window; what lies outside adds nothing."""
    left, top = window_corners(centres_xy, window_px).T
    first, last = (np.clip(x, 0, values.shape[1]) for x in (left, left + window_px))
    sums = np.zeros(len(left))
    for row in np.unique(top):
        in_band = top == row
        start, stop = first[in_band].min(), last[in_band].max()
        band = values[max(row, 0) : max(row + window_px, 0), start:stop]
        running = np.concatenate([[0], np.cumsum(band.sum(axis=0, dtype=np.float32), dtype=float)])
        sums[in_band] = running[last[in_band] - start] - running[first[in_band] - start]
    return sums


def crop_windows(pixels: np.ndarray, centres_xy: np.ndarray, window_px: int) -> np.ndarray:
    """Windows as (n, window_px, window_px); what lies outside the image is zero."""
    corners = window_corners(centres_xy, window_px)
    last_xy = np.array(pixels.shape[::-1]) - window_px
    if (corners < 0).any() or (corners > last_xy).any():
        pixels = np.pad(pixels, window_px)
        corners = np.clip(corners + window_px, 0, last_xy + 2 * window_px)
    views = np.lib.stride_tricks.sliding_window_view(pixels, (window_px, window_px))
    return views[corners[:, 1], corners[:, 0]]


def describe_fixation(fixation_deg: tuple[float, float] | np.ndarray) -> str:
    """A fixation as the camera's operator reads it."""
    x, y = fixation_deg
    return f"X {abs(x):g}{'N' if x < 0 else 'T' if x else ''}, Y {y + 0:g}"
