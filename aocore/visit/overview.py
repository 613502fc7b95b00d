"""A montage's pixels and dense windows, each taken from the tile that shows there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from aocore.caching import computed_once
from aocore.geometry import Scale
from aocore.montage.layout import Layout, Tile, shrink
from aocore.montage.lighting import TileLight, even_light
from aocore.visit.alignment import Alignment
from aocore.visit.preview import THUMBNAIL_STEP_PX, TilePreview, grey_levels
from aocore.visit.sampling import Anatomy

_XY = ["x_px", "y_px"]
_TILES_KEPT = 12


@dataclass(frozen=True, eq=False)
class Overview:
    """`pixels_of(tile, restored)` gives a tile's full pixels, NaN where it is empty.

    The pieces of one picture share `one_exposure`; tiles are shown in even light.
    """

    layout: Layout
    previews: Sequence[TilePreview]
    anatomy: Anatomy | None
    pixels_of: Callable[[int, bool], np.ndarray]
    one_exposure: bool
    scale: Scale

    def picture(
        self,
        restored: bool = False,
        corner_xy: tuple[float, float] = (0, 0),
        shape: tuple[int, ...] | None = None,
        step_px: int = 1,
        layout: Layout | None = None,
    ) -> np.ndarray:
        """Draw the montage in grey levels from 1 to 255, with 0 where no tile lies."""
        return (layout or self.layout).compose(
            lambda number: self._tile_levels(number, restored, step_px), corner_xy, shape, step_px
        )

    def with_anatomy(self, anatomy: Anatomy | None) -> Overview:
        """Return a copy that shares the tiles already drawn."""
        copy = replace(self, anatomy=anatomy)
        vars(copy)["_tile_levels"] = self._tile_levels
        return copy

    @cached_property
    def _tile_levels(self) -> Callable[[int, bool, int], np.ndarray]:
        """The viewer asks for each tile many times over, as it draws neighbouring parts."""
        layout, previews, pixels_of = self.layout, self.previews, self.pixels_of
        one_exposure = self.one_exposure
        lighting = computed_once(2)(
            lambda restored: _lighting(layout, previews, restored, one_exposure)
        )

        @computed_once(_TILES_KEPT)
        def levels(number: int, restored: bool, step_px: int) -> np.ndarray:
            if step_px >= THUMBNAIL_STEP_PX:
                pixels = previews[number].thumbnails[int(restored)]
                reduction = step_px // THUMBNAIL_STEP_PX
            else:
                pixels, reduction = pixels_of(number, restored), step_px
            if reduction > 1:
                pixels = shrink(pixels, reduction)
            lights, grey_range = lighting(restored)
            return grey_levels(lights[number].evened(pixels) if lights else pixels, grey_range)

        return levels

    @cached_property
    def windows(self) -> pd.DataFrame:
        """The model's dense windows in the montage's pixels, each from the tile on top there."""
        parts = []
        for number, tile in enumerate(self.layout.tiles):
            own = self.previews[number].windows
            frame_xy = tile.to_frame(own[_XY].to_numpy())
            placed = own.assign(x_px=frame_xy[:, 0], y_px=frame_xy[:, 1])
            parts.append(placed[self.layout.on_top(number, frame_xy)])
        return pd.concat(parts, ignore_index=True)

    def laid_on(self, alignment: Alignment) -> Layout:
        """Return the layout in another visit's montage pixels, for `picture`."""
        names = [each.name for each in fields(Tile)]
        return Layout(
            tuple(
                _AlignedTile(**{name: getattr(tile, name) for name in names}, alignment=alignment)
                for tile in self.layout.tiles
            )
        )


@dataclass(frozen=True)
class _AlignedTile(Tile):
    """A tile in another montage, whose pixels can be of another size."""

    alignment: Alignment = field(default_factory=Alignment)

    def to_frame(self, image_xy: np.ndarray) -> np.ndarray:
        return self.alignment(super().to_frame(image_xy))

    def to_image(self, frame_xy: np.ndarray) -> np.ndarray:
        return super().to_image(self.alignment.inverse(frame_xy))

    @cached_property
    def outline(self) -> np.ndarray:
        return self.alignment(self.pose.outline(self.shape))


def _lighting(
    layout: Layout, previews: Sequence[TilePreview], restored: bool, one_exposure: bool
) -> tuple[list[TileLight], np.ndarray]:
    """Return each tile's correction, if any is needed, and the values shown as black and white."""
    grey_ranges = [preview.grey_ranges[int(restored)] for preview in previews]
    if one_exposure:
        return [], np.median(grey_ranges, axis=0)
    lights = even_light(layout, [preview.thumbnails[int(restored)] for preview in previews])
    evened_ranges = [
        grey_range * np.median(light.gain) + np.median(light.offset)
        for grey_range, light in zip(grey_ranges, lights, strict=True)
    ]
    return lights, np.median(evened_ranges, axis=0)
