"""A montage cut into small cells, each with one tile that is measured there.

Regions, outlines, the viewer and the comparison of visits all read this map, so they agree, and
no cone counts twice where tiles overlap. Blended pixels are never measured (Chew 2017).
"""

import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Self

import numpy as np
import shapely
from PIL import Image
from scipy import ndimage
from skimage import measure

from aocore.geometry import PixelMask, Scale
from aocore.montage.layout import Layout, PositionSource, Tile
from aocore.quality.status import WindowStatus
from aocore.visit.edits import Action, EditedImage
from aocore.visit.regions import RegionPart
from aocore.visit.shapes import NOTHING, Shape, joined

NO_IMAGE = 0
_CELL_SENSOR_PX = 8  # About 12 µm.
_ARRAYS = ("statuses", "image_ids", "mark_counts")

Cells = tuple[np.ndarray, np.ndarray]  # rows, columns


@dataclass(frozen=True, eq=False)
class RetinaMap:
    """For each cell: its `WindowStatus.code`, the id of its image, and the marks found in it."""

    cell_px: float
    statuses: np.ndarray
    image_ids: np.ndarray
    mark_counts: np.ndarray

    @classmethod
    def of_image(cls, image: EditedImage, cell_px: int = 4) -> Self:
        """Map one image's statuses, for display."""
        statuses = image.statuses[cell_px // 2 :: cell_px, cell_px // 2 :: cell_px]
        return cls(cell_px, statuses, np.zeros_like(statuses), np.zeros_like(statuses))

    def has(self, *statuses: WindowStatus) -> np.ndarray:
        return np.isin(self.statuses, [status.code for status in statuses])

    @cached_property
    def cone_counts(self) -> np.ndarray:
        """The marks that count as cones: those in measured cells."""
        return self.mark_counts * self.has(WindowStatus.MEASURED)

    @cached_property
    def judged(self) -> np.ndarray:
        return self.has(WindowStatus.MEASURED, WindowStatus.NO_CONES)

    def to_cells(self, frame_xy: np.ndarray) -> np.ndarray:
        """Convert montage pixels to cells, whose centres are whole numbers."""
        return (frame_xy + 0.5) / self.cell_px - 0.5

    def to_frame(self, cells_xy: np.ndarray) -> np.ndarray:
        return (cells_xy + 0.5) * self.cell_px - 0.5

    def centres_of(self, cells: Cells) -> np.ndarray:
        return self.to_frame(np.column_stack(cells[::-1]))

    def look_up(self, values: np.ndarray, frame_xy: np.ndarray, outside: int = 0) -> np.ndarray:
        """Return, from an array with a value for each cell, the values at some points."""
        rows_columns = np.moveaxis(self.to_cells(frame_xy), -1, 0)[::-1]
        return ndimage.map_coordinates(
            values, rows_columns, order=0, mode="grid-constant", cval=outside
        )

    def resample(
        self,
        values: np.ndarray,
        to_frame: Callable[[np.ndarray], np.ndarray],
        shape: tuple[int, ...],
    ) -> np.ndarray:
        """Return cells' values (bool or uint8) on another grid, given its (x, y)'s affine map."""
        # Pillow is many times faster at this than SciPy. It counts from a pixel's corner.
        corners_xy = np.array([(0.0, 0), (1, 0), (0, 1)]) - 0.5
        origin, right, down = self.to_cells(to_frame(corners_xy)) + 0.5
        matrix = np.column_stack([right - origin, down - origin, origin])
        moved = Image.fromarray(values.view(np.uint8)).transform(
            (shape[1], shape[0]), Image.Transform.AFFINE, matrix.ravel().tolist()
        )
        return np.asarray(moved).view(values.dtype)

    def cells_in(self, shape: Shape, margin_px: float = 0.0) -> Cells:
        """Return the cells whose centres lie in a shape, or within a margin of it."""
        shape = shape.buffer(margin_px) if margin_px else shape
        corners = self.to_cells(np.reshape(np.nan_to_num(shape.bounds), (2, 2)))
        (left, top), (right, bottom) = np.clip(np.ceil(corners), 0, self.statuses.shape[::-1])
        rows, columns = np.mgrid[int(top) : int(bottom), int(left) : int(right)].reshape(2, -1)
        inside = shapely.contains_xy(shape, self.centres_of((rows, columns)))
        return rows[inside], columns[inside]

    def shape_of(self, chosen: np.ndarray) -> Shape:
        """Return the outline of some cells, in the montage's pixels."""
        contours = measure.find_contours(np.pad(chosen, 1), 0.5)
        edges = [shapely.LineString(self.to_frame(contour[:, ::-1] - 1)) for contour in contours]
        if not edges:
            return NOTHING
        area = shapely.build_area(shapely.MultiLineString(edges))
        return joined([shapely.make_valid(area.simplify(0.4 * self.cell_px))])

    def parts_of(
        self,
        shape: Shape,
        tiles: Mapping[int, Tile],
        image_of: Callable[[int], EditedImage],
    ) -> dict[int, RegionPart]:
        """Cut a shape into the pixels that each of these tiles counts for it, by image id."""
        near = np.unique(self.image_ids[self.cells_in(shape, margin_px=self.cell_px)]).tolist()
        parts = {n: self._part(shape, n, tiles[n], image_of(n)) for n in near if n in tiles}
        return {image_id: part for image_id, part in parts.items() if part.mask.inside.any()}

    def _part(self, shape: Shape, image_id: int, tile: Tile, image: EditedImage) -> RegionPart:
        mask = RegionPart.of_shape(image, shapely.transform(shape, tile.to_image)).mask
        corner_xy = (mask.left_px, mask.top_px)
        is_its_own = self.resample(
            self.image_ids == image_id, lambda xy: tile.to_frame(xy + corner_xy), mask.inside.shape
        )
        return RegionPart(image, PixelMask(*corner_xy, mask.inside & is_its_own))

    def on_images(self, image_ids: Collection[int]) -> np.ndarray:
        return np.isin(self.image_ids, list(image_ids))

    def to_bytes(self) -> bytes:
        arrays = {name: getattr(self, name) for name in ("cell_px", *_ARRAYS)}
        np.savez(stream := BytesIO(), **arrays)
        return zlib.compress(stream.getvalue(), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = np.load(BytesIO(zlib.decompress(data)))
        return cls(float(arrays["cell_px"]), *(arrays[name] for name in _ARRAYS))


def map_retina(
    layout: Layout, image_ids: tuple[int, ...], image_of: Callable[[int], EditedImage], scale: Scale
) -> RetinaMap:
    """Give each cell to the tile with the best claim to it; among equals, to the one on top."""
    cell_px = _CELL_SENSOR_PX * scale.px_per_sensor_px
    shape = tuple(int(np.ceil(size / cell_px)) for size in layout.shape)
    retina = RetinaMap(
        cell_px,
        np.full(shape, WindowStatus.NOT_IMAGED.code, np.uint8),
        np.full(shape, NO_IMAGE, np.int32),
        np.zeros(shape, np.uint8),
    )
    best_claims = np.full(shape, -1)
    for number in layout.best_first:
        tile, image = layout.tiles[number], image_of(image_ids[number])
        cells = retina.cells_in(shapely.Polygon(tile.outline), margin_px=cell_px)
        statuses = image.status_at(tile.to_image(retina.centres_of(cells)))
        claims = _claims(retina, cells, statuses, tile, image)
        wins = claims > best_claims[cells]
        won = (cells[0][wins], cells[1][wins])
        best_claims[won], retina.statuses[won] = claims[wins], statuses[wins]
        retina.image_ids[won] = image_ids[number]
        retina.mark_counts[won] = _count_in_cells(retina, tile.to_frame(image.output.cones_xy))[won]
    # The rim of cells that lie mostly off their tile is measured in regions, but is not mapped.
    retina.statuses[best_claims % 2 == 0] = WindowStatus.NOT_IMAGED.code
    return retina


def _claims(
    retina: RetinaMap, cells: Cells, statuses: np.ndarray, tile: Tile, image: EditedImage
) -> np.ndarray:
    """Score a tile's claim to each cell. The score is odd if the cell's centre is on the tile."""
    centres_xy = retina.centres_of(cells)
    on_tile = tile.holds(centres_xy) & (statuses != WindowStatus.NOT_IMAGED.code)
    whole_cell = on_tile & tile.holds(centres_xy, margin_px=retina.cell_px / 2)
    sureness = len(PositionSource) - list(PositionSource).index(tile.placement)
    # The first decides. Cones that one shot shows are there, whatever another one shows.
    criteria = (
        on_tile & _edited_cells(retina, tile, image)[cells],
        on_tile * sureness,
        whole_cell & (statuses == WindowStatus.MEASURED.code),
        whole_cell & (statuses == WindowStatus.NO_CONES.code),
        whole_cell,
        on_tile,
    )
    return np.ravel_multi_index(criteria, (2, len(PositionSource) + 1, 2, 2, 2, 2))


def _edited_cells(retina: RetinaMap, tile: Tile, image: EditedImage) -> np.ndarray:
    """Mark where a person graded this tile or edited its cones: there it is always the one used."""
    cones_xy = [(edit.x_px, edit.y_px) for edit in image.edits if edit.shape is None]
    edited = _count_in_cells(retina, tile.to_frame(np.reshape(cones_xy, (-1, 2)))) > 0
    for edit in image.edits:
        if edit.shape is not None and edit.action is not Action.CAUSE:
            in_frame = shapely.transform(edit.shape, tile.to_frame)
            edited[retina.cells_in(in_frame, margin_px=retina.cell_px / np.sqrt(2))] = True
    return edited


def _count_in_cells(retina: RetinaMap, frame_xy: np.ndarray) -> np.ndarray:
    shape = retina.statuses.shape
    column, row = np.floor(retina.to_cells(frame_xy) + 0.5).astype(np.intp).T
    places = np.ravel_multi_index((row, column), shape, mode="clip")
    return np.bincount(places, minlength=retina.statuses.size).reshape(shape)
