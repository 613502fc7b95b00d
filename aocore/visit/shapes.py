"""Regions of any shape, as shapely geometry.

In an image, whole numbers are pixel centres, so the first pixel spans -0.5 to 0.5.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from aocore.errors import InputError

type Shape = shapely.Polygon | shapely.MultiPolygon
NOTHING = shapely.Polygon()
LONGEST_NAME = 60
MOST_REGIONS = 1000
# A circle of 4 x 32 sides has 99.96% of the true area.
_SIDES_A_QUARTER = 32
_POINTS_A_SIDE = 24


@dataclass(frozen=True)
class Region:
    """A named area of an image or a montage, in its pixels."""

    name: str
    shape: Shape

    def __post_init__(self) -> None:
        if not self.name.strip() or len(self.name) > LONGEST_NAME:
            raise InputError(f"A region needs a name of 1 to {LONGEST_NAME} characters.")
        if not (self.shape.is_valid and 0 < self.shape.area < np.inf):
            raise InputError("A region must enclose an area.")


def pixel_box(x_px: float, y_px: float, width_px: float, height_px: float) -> Shape:
    """Return the box of this size whose top-left pixel is (x, y)."""
    if not (width_px > 0 and height_px > 0 and np.isfinite(x_px + y_px + width_px + height_px)):
        raise InputError("A box needs a position, and a width and a height above zero.")
    return shapely.box(x_px - 0.5, y_px - 0.5, x_px + width_px - 0.5, y_px + height_px - 0.5)


def square(centre_xy: ArrayLike, side: float) -> Shape:
    x, y = np.asarray(centre_xy, float)
    return shapely.box(x - side / 2, y - side / 2, x + side / 2, y + side / 2)


def polygon(corners_xy: ArrayLike) -> Shape:
    """Return the area inside these corners (n, 2). The outline may cross itself."""
    corners = np.asarray(corners_xy, float)
    if corners.ndim != 2 or len(corners) < 3 or not np.isfinite(corners).all():
        raise InputError("A polygon needs at least three corners, each with an x and a y.")
    return joined([shapely.make_valid(shapely.Polygon(corners))])


def ring(centre_xy: ArrayLike, inner_px: float, outer_px: float) -> Shape:
    """Return the area between two radii. An inner radius of zero gives a disc."""
    if not 0 <= inner_px < outer_px < np.inf:
        raise InputError("A ring's outer radius must be larger than its inner one.")
    centre = shapely.Point(centre_xy)
    outer, inner = (centre.buffer(r, quad_segs=_SIDES_A_QUARTER) for r in (outer_px, inner_px))
    return outer - inner


def joined(geometries: Iterable[shapely.Geometry]) -> Shape:
    """Return the union of the areas, without the lines and points that cutting can leave."""
    areas = [part for geometry in geometries for part in pieces(geometry)]
    return shapely.union_all(areas) if areas else NOTHING


def pieces(geometry: shapely.Geometry) -> list[shapely.Polygon]:
    """Return the separate polygons of any geometry."""
    # Twice, since a collection can hold a multipolygon.
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return [part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty]


def centre_of_area(shape: Shape) -> np.ndarray:
    return shapely.get_coordinates(shape.centroid)[0]


def shifted(shape: Shape, by_xy: ArrayLike) -> Shape:
    return shapely.transform(shape, lambda points_xy: points_xy + by_xy)


def as_one_path(shape: Shape) -> np.ndarray:
    """Return one closed path (n, 2) whose inside, by the even-odd rule, is the whole shape.

    Its pieces and holes are joined along one vertical line, whose trips up and down cancel.
    """
    edges = [shapely.get_coordinates(edge) for edge in shapely.get_rings(pieces(shape))]
    joints = [[(edges[0][0, 0], edge[0, 1])] for edge in edges]
    return np.vstack([np.vstack([joint, e, joint]) for joint, e in zip(joints, edges, strict=True)])


def points_over(shape: Shape) -> np.ndarray:
    """Return up to some hundreds of points (n, 2) that are spread evenly over a shape."""
    low, high = np.reshape(shape.bounds, (2, 2))
    steps = (np.arange(_POINTS_A_SIDE) + 0.5) / _POINTS_A_SIDE
    grid = low + (high - low) * np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    inside = grid[shapely.contains_xy(shape, grid)]
    return inside if len(inside) else shapely.get_coordinates(shape.point_on_surface())
