"""The camera's field, image scale and square windows.

Points are (x, y) in pixels, 0-based, at pixel centres. Shapes are (rows, columns).
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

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
        """An axial length only converts units, so it never changes this."""
        if self.px_per_deg is None or self.source is ScaleSource.GIVEN:
            return SENSOR_UM_PER_PX / self.um_per_px
        return self.px_per_deg / SENSOR_PX_PER_DEG


@dataclass(frozen=True, eq=False)
class PixelMask:
    """Some of an image's pixels, as a small mask and the place of its top-left pixel."""

    left_px: int
    top_px: int
    inside: np.ndarray

    @classmethod
    def of_box(cls, left_px: float, top_px: float, width_px: float, height_px: float) -> Self:
        return cls.of_polygon(box_polygon(left_px, top_px, width_px, height_px))

    @classmethod
    def of_polygon(cls, corners_xy: np.ndarray, within: tuple[int, ...] | None = None) -> Self:
        """Take the pixels whose centres lie inside, and within an image of that shape if given.

        Polygons that share an edge share no pixel, and leave none out.
        """
        corners_xy = np.asarray(corners_xy, float)
        ends = np.ceil([corners_xy.min(axis=0), corners_xy.max(axis=0)])
        if within is not None:
            ends = np.clip(ends, 0, within[::-1])
        (left, top), (right, bottom) = ends.astype(int).tolist()
        crossings = np.zeros((bottom - top, right - left + 1), bool)
        for (x0, y0), (x1, y1) in zip(corners_xy, np.roll(corners_xy, -1, axis=0), strict=True):
            y = np.arange(*np.clip(np.ceil(sorted([y0, y1])), top, bottom).astype(int))
            if len(y):
                x = np.clip(np.ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0)), left, right).astype(int)
                crossings[y - top, x - left] ^= True
        return cls(left, top, np.logical_xor.accumulate(crossings, axis=1)[:, :-1])

    def within(self, rows: slice, columns: slice) -> np.ndarray:
        """Return the mask over these rows and columns of the image."""
        y = np.arange(rows.start, rows.stop) - self.top_px
        x = np.arange(columns.start, columns.stop) - self.left_px
        in_y, in_x = (y >= 0) & (y < self.inside.shape[0]), (x >= 0) & (x < self.inside.shape[1])
        part = np.zeros((len(y), len(x)), bool)
        if in_y.any() and in_x.any():
            part[_span(np.flatnonzero(in_y)), _span(np.flatnonzero(in_x))] = self.inside[
                _span(y[in_y]), _span(x[in_x])
            ]
        return part


def _span(indices: np.ndarray) -> slice:
    return slice(indices[0], indices[-1] + 1)


def box_polygon(left_px: float, top_px: float, width_px: float, height_px: float) -> np.ndarray:
    """Return the corners of a box that is given by its top-left pixel and its size."""
    unit_square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    return unit_square * (width_px, height_px) + (left_px - 0.5, top_px - 0.5)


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
