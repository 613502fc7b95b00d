"""Where each tile of a montage lies, and the picture that they make together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from aocore.image import rescale_points
from aocore.registration import Pose, Shape, inside


class PositionSource(StrEnum):
    """How a tile's place is known, from the surest to the least sure."""

    MATCHED = "matched"
    NUDGED = "nudged"
    NOMINAL = "nominal"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        return {
            "matched": "matched",
            "nudged": "position was set by hand",
            "nominal": "position is taken from the fixation label",
            "unknown": "position is unknown",
        }[self]


@dataclass(frozen=True)
class Tile:
    """Tiles that match one another share a `group`, counted from 1; a lone tile has none."""

    pose: Pose
    shape: Shape
    placement: PositionSource = PositionSource.MATCHED
    quality: float = 0.0
    group: int | None = None

    @property
    def placement_text(self) -> str:
        """Say how the tile got its place and, if no other tile matches it, what that can mean."""
        if self.placement is PositionSource.MATCHED:
            return self.placement.label
        if self.group is not None:
            return (
                f"stitched within group {self.group}, which does not overlap the main montage; "
                f"the group's {self.placement.label}"
            )
        return f"not matched (too little overlap, or too blurred); its {self.placement.label}"

    def to_frame(self, image_xy: np.ndarray) -> np.ndarray:
        return self.pose.to_frame(image_xy, self.shape)

    def to_image(self, frame_xy: np.ndarray) -> np.ndarray:
        return self.pose.to_image(frame_xy, self.shape)

    def holds(self, frame_xy: np.ndarray, margin_px: float = 0.0) -> np.ndarray:
        return inside(self.to_image(frame_xy), self.shape, margin_px)

    @cached_property
    def outline(self) -> np.ndarray:
        return self.pose.outline(self.shape)

    @property
    def centre(self) -> np.ndarray:
        return self.pose.centre(self.shape)


@dataclass(frozen=True)
class Layout:
    """Tiles in one frame, whose pixel (0, 0) is the montage's top left."""

    tiles: tuple[Tile, ...]

    @classmethod
    def enclosing(cls, tiles: Sequence[Tile]) -> Self:
        """Move an arrangement of tiles so that the montage starts at the origin."""
        corner = np.concatenate([tile.outline for tile in tiles]).min(axis=0)
        return cls(tuple(replace(tile, pose=tile.pose.shifted(-corner)) for tile in tiles))

    @cached_property
    def shape(self) -> Shape:
        last_x, last_y = np.concatenate([tile.outline for tile in self.tiles]).max(axis=0)
        return round(last_y) + 1, round(last_x) + 1

    @cached_property
    def best_first(self) -> list[int]:
        """Tile numbers in the order that decides which one shows where they overlap."""
        sureness = list(PositionSource).index
        return sorted(
            range(len(self.tiles)),
            key=lambda n: (sureness(self.tiles[n].placement), -self.tiles[n].quality),
        )

    def covers(self, frame_xy: np.ndarray) -> np.ndarray:
        """Count the tiles that hold each point."""
        return np.sum([tile.holds(frame_xy) for tile in self.tiles], axis=0)

    def on_top(self, number: int, frame_xy: np.ndarray) -> np.ndarray:
        """Tell which of a tile's points (n, 2) no better tile hides."""
        outline = self.tiles[number].outline
        showing = np.ones(len(frame_xy), bool)
        for better in (self.tiles[n] for n in self.best_first[: self.best_first.index(number)]):
            low = np.maximum(outline.min(axis=0), better.outline.min(axis=0))
            if (low <= np.minimum(outline.max(axis=0), better.outline.max(axis=0))).all():
                showing[showing] = ~better.holds(frame_xy[showing])
        return showing

    def compose(
        self,
        raster_of: Callable[[int], np.ndarray],
        corner_xy: tuple[float, float] = (0, 0),
        shape: Shape | None = None,
        step_px: float = 1,
        dtype: type = np.uint8,
    ) -> np.ndarray:
        """Draw part of the montage, with `step_px` montage pixels to each of its own.

        `raster_of(n)` spans tile n at any resolution, and is asked only for tiles in view. In it
        and in the result, zero means that nothing is there.
        """
        shape = shape or tuple(int(np.ceil(size / step_px)) for size in self.shape)
        canvas: np.ndarray = np.zeros(shape, dtype)
        first_xy = np.add(corner_xy, (step_px - 1) / 2)
        for number in self.best_first:
            tile = self.tiles[number]
            outline = (tile.outline - first_xy) / step_px
            low = np.maximum(np.floor(outline.min(axis=0)), 0).astype(int)
            high = np.clip(np.ceil(outline.max(axis=0)) + 1, 0, shape[::-1]).astype(int)
            part = canvas[low[1] : high[1], low[0] : high[0]]
            if part.all():
                continue
            raster = raster_of(number)
            basis = first_xy + step_px * (low + np.array([(0, 0), (0, 1), (1, 0)]))
            origin, down, right = rescale_points(tile.to_image(basis), tile.shape, raster.shape)
            matrix = np.column_stack([down - origin, right - origin])[::-1]
            # The nearest pixel, so that what is shown is what the camera recorded.
            warped = ndimage.affine_transform(
                raster, matrix, origin[::-1], part.shape, order=0, mode="grid-constant"
            )
            np.copyto(part, warped, where=part == 0)
        return canvas


def shrink(pixels: np.ndarray, step_px: float) -> np.ndarray:
    """Return the means of blocks about `step_px` wide that divide the image evenly."""
    for axis, size in enumerate(pixels.shape):
        edges = np.rint(np.linspace(0, size, max(round(size / step_px), 1) + 1)).astype(int)
        widths = np.expand_dims(np.diff(edges), 1 - axis).astype(np.float32)
        pixels = np.add.reduceat(pixels, edges[:-1], axis, np.float32) / widths
    return pixels
