"""Measuring a region: its cones, its shares of each status, and the geometry of its mosaic."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
import pandas as pd

from aocore.cones.metrics import MosaicMetrics, mosaic_metrics
from aocore.geometry import PixelMask, Scale
from aocore.quality.areas import measure_area, pool
from aocore.quality.status import WindowStatus
from aocore.quality.survey import NetworkOutput
from aocore.visit.edits import EditedImage
from aocore.visit.shapes import Region, Shape, as_one_path

WHOLE = "All imaged retina"
# Each column's field of `MosaicMetrics`, and the power of length in its unit.
MOSAIC_COLUMNS = {
    "nearest_distance_um": ("nearest_distance", 1),
    "intercell_distance_um": ("intercell_distance", 1),
    "furthest_distance_um": ("furthest_distance", 1),
    "voronoi_area_um2": ("voronoi_area", 2),
    "six_sided_share": ("six_sided_share", 0),
    "area_regularity": ("area_regularity", 0),
    "intercell_regularity": ("intercell_regularity", 0),
}
# More cones than this on one image change the mosaic's metrics by little, and take seconds.
_MOST_MOSAIC_CONES = 1500
_SAMPLE_BLOCK_WINDOWS = 2


class RegionKind(StrEnum):
    WHOLE = "whole"
    OUTLINE = "outline"
    DRAWN = "drawn"
    PROTOCOL = "protocol"


@dataclass(frozen=True, eq=False)
class RegionPart:
    """The pixels of one image that are counted for a region."""

    image: EditedImage
    mask: PixelMask

    @classmethod
    def of_shape(cls, image: EditedImage, shape: Shape) -> Self:
        return cls(image, PixelMask.of_polygon(as_one_path(shape), image.found.covered.shape))

    def holds(self, points_xy: np.ndarray) -> np.ndarray:
        cells = np.floor(points_xy + 0.5).astype(np.intp) - (self.mask.left_px, self.mask.top_px)
        held = ((cells >= 0) & (cells < self.mask.inside.shape[::-1])).all(axis=1)
        held[held] = self.mask.inside[cells[held, 1], cells[held, 0]]
        return held

    def counts(self, points_xy: np.ndarray) -> np.ndarray:
        """Say for each point whether a cone there would be counted."""
        counted = self.holds(points_xy)
        counted[counted] = self.image.status_at(points_xy[counted]) == WindowStatus.MEASURED.code
        return counted


def measure_regions(network_output: NetworkOutput, regions: Sequence[Region]) -> pd.DataFrame:
    """Measure regions of one image, and return the table of regions.csv: a row for each."""
    return measure_image_regions(EditedImage(network_output), regions)


def measure_image_regions(image: EditedImage, regions: Sequence[Region]) -> pd.DataFrame:
    """Do as `measure_regions`, after a person's edits."""
    rows = []
    for region in regions:
        figures = measure_parts([RegionPart.of_shape(image, region.shape)], region.shape.area)
        rows.append({"region": region.name, **figures})
    return pd.DataFrame(rows).drop(columns=["relative_sd", "status"], errors="ignore")


def measure_parts(
    parts: Sequence[RegionPart], shape_area_px: float | None, with_mosaic: bool = True
) -> dict[str, Any]:
    """Return one region's figures, from its one or more parts, which must not overlap."""
    area = pool(measure_area(part.image.output, part.mask, part.image.overrules) for part in parts)
    is_measured = area.status is WindowStatus.MEASURED
    return {
        **area.row(),
        "cone_count": area.cone_count if is_measured else np.nan,
        "imaged_share": min(area.area_px / shape_area_px, 1.0) if shape_area_px else np.nan,
        **_mosaic_columns(parts if is_measured and with_mosaic else [], area.scale),
        "relative_sd": area.relative_sd,
        "status": area.status.value,
        "missing_reason": "" if is_measured else _why_missing(area.status),
    }


def _why_missing(status: WindowStatus) -> str:
    is_small = status is WindowStatus.TRUNCATED
    return "too small, or cut off" if is_small else status.label.lower()


def _mosaic_columns(parts: Sequence[RegionPart], scale: Scale) -> dict[str, float]:
    """Average each metric over the bound cells of all the parts."""
    mosaics = [mosaic for mosaic in map(_mosaic_of, parts) if mosaic and mosaic.bound_count > 1]
    um_per_px = 1000 / (scale.px_per_mm or np.nan)
    columns = dict.fromkeys(MOSAIC_COLUMNS, np.nan)
    if mosaics:
        weights = [mosaic.bound_count for mosaic in mosaics]
        for column, (field, power) in MOSAIC_COLUMNS.items():
            values = [getattr(mosaic, field) for mosaic in mosaics]
            columns[column] = float(np.average(values, weights=weights)) * um_per_px**power
    return columns


def _mosaic_of(part: RegionPart) -> MosaicMetrics | None:
    """Return the metrics of a part's counted cones; in a large part, of evenly spread blocks."""
    cones_xy = part.image.output.cones_xy
    cones_xy = cones_xy[part.counts(cones_xy)]
    if not len(cones_xy):
        return None
    one_block_in = int(np.ceil(len(cones_xy) / _MOST_MOSAIC_CONES))
    block_px = _SAMPLE_BLOCK_WINDOWS * part.image.found.scale.window_px

    def is_sampled(points_xy: np.ndarray) -> np.ndarray:
        column, row = (points_xy // block_px).T
        return part.counts(points_xy) & ((column + 5 * row) % one_block_in == 0)

    left, top = part.mask.left_px - 0.5, part.mask.top_px - 0.5
    rows, columns = part.mask.inside.shape
    box = (left, top, left + columns, top + rows)
    return mosaic_metrics(cones_xy[is_sampled(cones_xy)], box, is_sampled)
