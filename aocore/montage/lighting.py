"""Even light across a montage, for display only. Measurements keep each tile's own pixels.

Each tile is divided by a smooth fit of its own light, which removes its gain and vignetting, and is
given its neighbours' contrast. What still differs between tiles is faded across their overlap.
Only coarse brightness is blended, so every cone that shows comes from one tile.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from scipy import ndimage

from aocore.image import rescale_points
from aocore.montage.layout import Layout, PositionSource, Tile, shrink

_CELLS_ACROSS_A_TILE = 48
_SMALLEST_CELL_PX = 4
_SEAM_BLUR_CELLS = 1.0
_ROBUST_ROUNDS = 6
_CONTRAST_ROUNDS = 8
_LARGEST_CONTRAST_CHANGE = 2.0
_WHITE_PERCENTILE = 99.9
# The fitted light stays within this factor of the tile's median, so black corners stay dark.
_LARGEST_CORRECTION = 4.0
# A tile whose place is only approximate adapts to its neighbours, and does not mark them.
_UNMATCHED_WEIGHT = 1e-3


@dataclass(frozen=True, eq=False)
class TileLight:
    """Coarse maps over one tile. Evenly lit pixels are `pixels * gain + offset`, and average 1."""

    gain: np.ndarray
    offset: np.ndarray

    def evened(self, pixels: np.ndarray) -> np.ndarray:
        """Return the tile's pixels, at any resolution, in even light."""
        return pixels * _resized(self.gain, pixels.shape) + _resized(self.offset, pixels.shape)


def even_light(layout: Layout, rasters: Sequence[np.ndarray]) -> list[TileLight]:
    """Work out each tile's correction. `rasters` span the tiles at any resolution; NaN is empty."""
    shortest_side_px = min(min(tile.shape) for tile in layout.tiles)
    cell_px = max(shortest_side_px / _CELLS_ACROSS_A_TILE, _SMALLEST_CELL_PX)
    cells = [
        shrink(raster, max(cell_px * raster.shape[0] / tile.shape[0], 1))
        for tile, raster in zip(layout.tiles, rasters, strict=True)
    ]
    flat_fields = [_flat_field(values) for values in cells]
    patches = [
        _Patch.of(tile, light.evened(values), cell_px)
        for tile, light, values in zip(layout.tiles, flat_fields, cells, strict=True)
    ]
    contrasts = _matching_contrasts(patches)
    patches = [
        replace(patch, brightness=1 + contrast * (patch.brightness - 1))
        for patch, contrast in zip(patches, contrasts, strict=True)
    ]
    blended = _feathered(patches, [patch.brightness for patch in patches])
    lights = []
    for light, patch, contrast in zip(flat_fields, patches, contrasts, strict=True):
        seams = patch.correction_towards(blended, light.gain.shape)
        lights.append(TileLight(contrast * light.gain, 1 + contrast * (light.offset - 1) + seams))
    return lights


def evenly_lit_montage(layout: Layout, rasters: Sequence[np.ndarray]) -> np.ndarray:
    """Draw whole tiles in even light, in 8 bits. In and out, zero means that nothing is there.

    Black is not raised, so that the contrast stays about the camera's own.
    """

    def with_gaps(pixels: np.ndarray) -> np.ndarray:
        return np.where(pixels != 0, pixels, np.float32(np.nan))

    lights = even_light(layout, [shrink(with_gaps(r), _SMALLEST_CELL_PX) for r in rasters])
    whites = [
        np.nanpercentile(light.evened(with_gaps(raster[::3, ::3])), _WHITE_PERCENTILE)
        for light, raster in zip(lights, rasters, strict=True)
    ]
    levels_per_unit = 255 / float(np.median(whites))

    def levels(number: int) -> np.ndarray:
        evened = lights[number].evened(with_gaps(rasters[number])) * levels_per_unit
        return np.nan_to_num(np.clip(evened + 0.5, 1, 255)).astype(np.uint8)

    return layout.compose(levels)


def _flat_field(cells: np.ndarray) -> TileLight:
    """Fit a quadratic to the logarithm of a tile's light, giving little weight to outliers."""
    known = np.isfinite(cells)
    if not known.any():
        return TileLight(np.ones_like(cells), np.zeros_like(cells))
    darkest = cells[known].min()
    black = min(darkest - np.ptp(cells[known]), 0) if darkest < 0 else 0.0
    typical = max(float(np.median(cells[known]) - black), 1e-30)
    reach = np.log(_LARGEST_CORRECTION)
    log_light = np.log(np.maximum((cells[known] - black) / typical, 1 / _LARGEST_CORRECTION))

    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in cells.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    fitted, known_terms = np.zeros(terms.shape[-1]), terms[known]
    for _ in range(_ROBUST_ROUNDS):
        misfit = np.abs(log_light - known_terms @ fitted)
        weighted = known_terms.T / (1 + (misfit / (3 * np.median(misfit) + 1e-6)) ** 2)
        fitted = np.linalg.lstsq(weighted @ known_terms, weighted @ log_light)[0]
    gain = np.exp(-np.clip(terms @ fitted, -reach, reach)) / typical
    return TileLight(gain.astype(np.float32), (-black * gain).astype(np.float32))


@dataclass(frozen=True, eq=False)
class _Patch:
    """A tile's coarse brightness on the montage's grid of cells, weighted by depth inside it."""

    tile: Tile
    cell_px: float
    first_cell_xy: np.ndarray
    brightness: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, tile: Tile, cells: np.ndarray, cell_px: float) -> _Patch:
        first = np.maximum(np.floor(tile.outline.min(axis=0) / cell_px), 0).astype(int)
        last = np.ceil(tile.outline.max(axis=0) / cell_px).astype(int)
        frame_xy = (first + _grid_xy((last - first + 1)[::-1])) * cell_px
        cell_xy = rescale_points(tile.to_image(frame_xy), tile.shape, cells.shape)
        known = np.isfinite(cells)
        depth = ndimage.distance_transform_edt(np.pad(known, 1)) - 0.5
        weights = np.maximum(_sample(depth, cell_xy + 1), 0) ** 2
        if tile.placement is not PositionSource.MATCHED:
            weights *= _UNMATCHED_WEIGHT
        brightness = _sample(np.where(known, cells, 0), cell_xy)
        brightness /= np.maximum(_sample(known.astype(float), cell_xy), 1e-6)
        return cls(tile, cell_px, first, brightness, weights)

    @property
    def area(self) -> tuple[slice, slice]:
        (left, top), (rows, columns) = self.first_cell_xy, self.weights.shape
        return np.s_[top : top + rows, left : left + columns]

    def correction_towards(self, blended: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Return what to add to the tile, on a grid of its own, to give it the blended light."""
        inside = (self.weights > 0).astype(float)
        total, share = (
            ndimage.gaussian_filter(values, _SEAM_BLUR_CELLS)
            for values in ((blended[self.area] - self.brightness) * inside, inside)
        )
        frame_xy = self.tile.to_frame(rescale_points(_grid_xy(shape), shape, self.tile.shape))
        correction = total / np.maximum(share, 1e-6)
        return _sample(correction, frame_xy / self.cell_px - self.first_cell_xy)


def _matching_contrasts(patches: Sequence[_Patch]) -> list[float]:
    """Find factors that give tiles the same contrast on the retina that they share.

    An export is stretched to its own darkest pixel, so a tile with a vessel in it has less.
    """
    details = []
    for patch in patches:
        inside = (patch.weights > 0).astype(np.float32)
        total, share = (ndimage.uniform_filter(a, 5) for a in (patch.brightness * inside, inside))
        details.append(np.abs(patch.brightness - total / np.maximum(share, 1e-6)) * inside + 1e-6)
    evenly = [replace(patch, weights=patch.weights > 0) for patch in patches]
    counts = _summed(evenly, [np.ones_like(detail) for detail in details])
    shared = [patch.weights & (counts[patch.area] > 1) for patch in evenly]
    factors = np.ones(len(patches))
    for _ in range(_CONTRAST_ROUNDS):
        mean = _feathered(evenly, [f * detail for f, detail in zip(factors, details, strict=True)])
        for number, (patch, detail, cells) in enumerate(zip(evenly, details, shared, strict=True)):
            if cells.sum() >= _CELLS_ACROSS_A_TILE:
                factors[number] = mean[patch.area][cells].sum() / detail[cells].sum()
    return np.clip(factors, 1 / _LARGEST_CONTRAST_CHANGE, _LARGEST_CONTRAST_CHANGE).tolist()


def _feathered(patches: Sequence[_Patch], values: Sequence[np.ndarray]) -> np.ndarray:
    """Average values on the tiles' cells by the tiles' weights."""
    weights = _summed(patches, [np.ones_like(each) for each in values])
    return _summed(patches, values) / np.maximum(weights, 1e-30)


def _summed(patches: Sequence[_Patch], values: Sequence[np.ndarray]) -> np.ndarray:
    shape = np.max([[side.stop for side in patch.area] for patch in patches], axis=0)
    total = np.zeros(shape, np.float32)
    for patch, each in zip(patches, values, strict=True):
        total[patch.area] += each * patch.weights
    return total


def _grid_xy(shape: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), axis=-1)


def _sample(values: np.ndarray, points_xy: np.ndarray) -> np.ndarray:
    rows_columns = [points_xy[..., 1], points_xy[..., 0]]
    return ndimage.map_coordinates(values, rows_columns, np.float32, order=1, mode="nearest")


def _resized(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    size = (shape[1], shape[0])
    return np.asarray(Image.fromarray(values).resize(size, Image.Resampling.BILINEAR))
