"""Where the report's close-ups go. Fixed rules choose what is typical, and not what looks best."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from aocore.quality.status import WindowStatus
from aocore.visit.overview import Overview
from aocore.visit.protocol import Meridian
from aocore.visit.retina_map import RetinaMap
from aocore.visit.shapes import centre_of_area
from aocore.visit.summary import VisitSummary

CLOSE_UP_UM = 120.0
_MOST_CLOSE_UPS = 4
_LEAST_PATCH_DEPTH_CELLS = 3  # A patch about 60 µm wide.


@dataclass(frozen=True, eq=False)
class CloseUp:
    centre_xy: np.ndarray
    caption: str


def choose_close_ups(summary: VisitSummary, overview: Overview) -> list[CloseUp]:
    """Choose the widest patch with no cones seen, the lowest region, and then typical spots."""
    if (retina := summary.retina) is None:
        return []
    side_px = CLOSE_UP_UM / overview.scale.um_per_px
    findings = []
    # A speck, as at the edge of a vessel, is not what a reader should see first.
    if _depths(retina.has(WindowStatus.NO_CONES)).max() >= _LEAST_PATCH_DEPTH_CELLS:
        findings.append(_middle_of(WindowStatus.NO_CONES, retina, overview))
    below = summary.regions_below_the_norm.dropna(subset="shape")
    if len(below):
        lowest = below.iloc[0]
        point_xy = centre_of_area(lowest["shape"].point_on_surface())
        findings.append(CloseUp(point_xy, f"Lowest z: {lowest['label']}"))
    chosen = findings.copy()
    for spot in _typical_spots(retina, overview, _MOST_CLOSE_UPS - len(findings), side_px):
        if all(np.abs(spot.centre_xy - other.centre_xy).max() > side_px for other in chosen):
            chosen.append(spot)
    if len(chosen) < _MOST_CLOSE_UPS and (obstacle := summary.main_obstacle):
        chosen.append(_middle_of(obstacle, retina, overview))
    return chosen


def _middle_of(status: WindowStatus, retina: RetinaMap, overview: Overview) -> CloseUp:
    imaged_depths = _depths(~retina.has(WindowStatus.NOT_IMAGED))
    is_whole = imaged_depths > CLOSE_UP_UM / overview.scale.um_per_px / retina.cell_px / 2
    # A spot whose close-up lies wholly on the montage is worth one twice as deep.
    depths = _depths(retina.has(status)) * (1 + is_whole)
    row, column = np.unravel_index(depths.argmax(), depths.shape)
    return _captioned(status.label, retina.to_frame(np.array([column, row])), overview)


def _typical_spots(
    retina: RetinaMap, overview: Overview, count: int, side_px: float
) -> Iterator[CloseUp]:
    """Split the measured retina from near the fovea to far, and yield each part's median spot."""
    depths = _depths(retina.has(WindowStatus.MEASURED))
    if not depths.any():
        return
    side_cells = side_px / retina.cell_px
    rows, columns = np.nonzero(depths >= min(side_cells / 2 + 1, np.ceil(depths.max() / 2)))
    counts = ndimage.uniform_filter(retina.cone_counts.astype(np.float32), round(side_cells))
    centres_xy = retina.centres_of((rows, columns))
    origin_xy = overview.anatomy.fovea_xy if overview.anatomy else np.zeros(2)
    outwards = np.argsort(np.linalg.norm(centres_xy - origin_xy, axis=1))
    for part in filter(len, np.array_split(outwards, count)):
        median = part[np.argsort(counts[rows[part], columns[part]])[len(part) // 2]]
        yield _captioned("Typical cones", centres_xy[median], overview)


def _depths(cells: np.ndarray) -> np.ndarray:
    """Count the cells from each chosen cell to the nearest that is not, or to the map's edge."""
    return ndimage.distance_transform_cdt(np.pad(cells, 1))[1:-1, 1:-1]


def _captioned(what: str, centre_xy: np.ndarray, overview: Overview) -> CloseUp:
    if overview.anatomy is None:
        return CloseUp(centre_xy, what)
    retinal_deg = overview.anatomy.to_retina(centre_xy)
    side = max(Meridian, key=lambda meridian: retinal_deg @ meridian.direction)
    return CloseUp(centre_xy, f"{what}, {np.hypot(*retinal_deg):.1f}° {side}")
