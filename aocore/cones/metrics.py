"""The geometry of a cone mosaic in a window (Cooper 2016), as the Metricks tool computes it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import Delaunay, Voronoi

Box = tuple[float, float, float, float]  # left, top, right, bottom
# Says which points (n, 2) lie in an area that is not the whole of its box.
Holds = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class MosaicMetrics:
    """In the units of the coordinates. What too few cones leave undefined is NaN.

    A cell is bound when its Voronoi polygon lies strictly inside the window. Distances, areas and
    sides are over bound cells, but for the `unbound_` ones and `nearest_regularity`. A regularity
    is a mean over its sample SD: higher is more even.
    """

    cone_count: int
    window_area: float
    unbound_density: float
    bound_count: int = 0
    bound_area: float = np.nan
    bound_density: float = np.nan
    nearest_distance: float = np.nan
    intercell_distance: float = np.nan
    furthest_distance: float = np.nan
    voronoi_area: float = np.nan
    six_sided_share: float = np.nan
    area_regularity: float = np.nan
    sides_regularity: float = np.nan
    nearest_regularity: float = np.nan
    intercell_regularity: float = np.nan
    unbound_nearest_distance: float = np.nan
    unbound_furthest_distance: float = np.nan


def mosaic_metrics(cones_xy: np.ndarray, box: Box, holds: Holds | None = None) -> MosaicMetrics:
    """Cones on or outside the box's edge are dropped first."""
    cones_xy = cones_xy[strictly_inside(cones_xy, box)].astype(float)
    cones_xy = cones_xy[np.sort(np.unique(cones_xy, axis=0, return_index=True)[1])]
    window_area = (box[2] - box[0]) * (box[3] - box[1])
    counted = (len(cones_xy), window_area, len(cones_xy) / window_area)
    cells = bound_cells(cones_xy, box, holds)
    if not cells:
        return MosaicMetrics(*counted)

    starts, neighbours = Delaunay(cones_xy).vertex_neighbor_vertices
    distances = [
        np.hypot(*(cones_xy[around] - cone_xy).T)
        for cone_xy, around in zip(cones_xy, np.split(neighbours, starts[1:-1]), strict=True)
    ]
    nearest, intercell, furthest = np.array([(d.min(), d.mean(), d.max()) for d in distances]).T
    bound = list(cells)
    areas = np.array([_polygon_area(polygon) for polygon in cells.values()])
    sides = np.array([len(polygon) for polygon in cells.values()])
    return MosaicMetrics(
        *counted,
        bound_count=len(bound),
        bound_area=areas.sum(),
        bound_density=len(bound) / areas.sum(),
        nearest_distance=nearest[bound].mean(),
        intercell_distance=intercell[bound].mean(),
        furthest_distance=furthest[bound].mean(),
        voronoi_area=areas.mean(),
        six_sided_share=np.mean(sides == 6),
        area_regularity=_regularity(areas),
        sides_regularity=_regularity(sides),
        nearest_regularity=_regularity(nearest),
        intercell_regularity=_regularity(intercell[bound]),
        unbound_nearest_distance=nearest.mean(),
        unbound_furthest_distance=furthest.mean(),
    )


def bound_cells(
    cones_xy: np.ndarray, box: Box, holds: Holds | None = None
) -> dict[int, np.ndarray]:
    """The Voronoi polygon (corners, 2) of each cone whose cell lies strictly inside the box."""
    if len(cones_xy) < 4:
        return {}
    # Joggled as in Metricks, so that four cones on one circle give the same count of sides.
    diagram = Voronoi(cones_xy, qhull_options="QJ")
    inside = strictly_inside(diagram.vertices, box)
    if holds:
        inside[inside] = holds(diagram.vertices[inside])
    inside = np.append(inside, False)  # Index -1 is the vertex at infinity.
    regions = (diagram.regions[region] for region in diagram.point_region)
    return {i: diagram.vertices[r] for i, r in enumerate(regions) if r and inside[r].all()}


def strictly_inside(points_xy: np.ndarray, box: Box) -> np.ndarray:
    return np.logical_and.reduce((points_xy > box[:2]) & (points_xy < box[2:]), axis=1)


def _polygon_area(corners_xy: np.ndarray) -> float:
    x, y = (corners_xy - corners_xy[0]).T
    return abs(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2


def _regularity(values: np.ndarray) -> float:
    spread = values.std(ddof=1) if len(values) > 1 else 0
    return values.mean() / spread if spread > 0 else np.nan
