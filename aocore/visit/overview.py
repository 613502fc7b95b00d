"""A montage's pixels, dense windows and cones, each taken from the tile that shows there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
import pandas as pd

from aocore.geometry import Scale
from aocore.montage.layout import Layout, PositionSource, shrink
from aocore.montage.lighting import TileLight, even_light
from aocore.visit.findings import PER_MM2, DensityUnit, WindowStatus, looks, summarise_quadrants
from aocore.visit.preview import THUMBNAIL_STEP_PX, TilePreview, grey_levels
from aocore.visit.sampling import Anatomy, withhold_foveal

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
    unit: DensityUnit = PER_MM2

    def picture(
        self,
        restored: bool = False,
        corner_xy: tuple[float, float] = (0, 0),
        shape: tuple[int, ...] | None = None,
        step_px: int = 1,
    ) -> np.ndarray:
        """Draw the montage in grey levels from 1 to 255, with 0 where no tile lies."""
        return self.layout.compose(
            lambda number: self._tile_levels(number, restored, step_px), corner_xy, shape, step_px
        )

    @cached_property
    def _tile_levels(self) -> Callable[[int, bool, int], np.ndarray]:
        """The viewer asks for each tile many times over, as it draws neighbouring parts."""
        layout, previews, pixels_of = self.layout, self.previews, self.pixels_of
        one_exposure = self.one_exposure
        lighting = cache(lambda restored: _lighting(layout, previews, restored, one_exposure))

        @lru_cache(_TILES_KEPT)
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
        """The model's dense windows in the montage's pixels.

        Near the fovea they have no density, and no cause either: the cones there are too fine.
        """
        parts = []
        for number, (tile, preview) in enumerate(
            zip(self.layout.tiles, self.previews, strict=True)
        ):
            frame_xy = tile.to_frame(preview.windows[_XY].to_numpy())
            placed = tile.placement is not PositionSource.UNKNOWN
            eccentricity_deg = (
                self.anatomy.eccentricity_deg(frame_xy) if self.anatomy and placed else np.nan
            )
            windows = preview.windows.assign(
                x_px=frame_xy[:, 0], y_px=frame_xy[:, 1], eccentricity_deg=eccentricity_deg
            )
            parts.append(windows[self.layout.on_top(number, frame_xy)])
        windows = withhold_foveal(pd.concat(parts, ignore_index=True))
        windows.loc[looks(windows) == WindowStatus.FOVEAL, "cause"] = ""
        return windows if self.unit == PER_MM2 else windows.assign(density_per_mm2=np.nan)

    @cached_property
    def quadrants(self) -> pd.DataFrame | None:
        """None without a fovea, or if no retina was imaged far enough from it."""
        if self.anatomy is None:
            return None
        shares = summarise_quadrants(
            self.windows, self.anatomy.to_retina(self.windows[_XY].to_numpy())
        )
        return None if shares.empty else shares

    def cones_xy(self, edit: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
        """Every detection in the montage's pixels, after `edit(tile, cones_xy)`."""
        in_frame = (
            tile.to_frame(edit(number, self.previews[number].cones_xy))
            for number, tile in enumerate(self.layout.tiles)
        )
        return np.concatenate([xy[self.layout.on_top(n, xy)] for n, xy in enumerate(in_frame)])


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
