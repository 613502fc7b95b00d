"""Shadows of the vessels that lie above the cones."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit


@dataclass(frozen=True, eq=False)
class Vessel:
    centreline_um: np.ndarray
    width_um: float


def wandering_vessel(
    rng: np.random.Generator, through_um: np.ndarray, length_um: float, width_um: float
) -> Vessel:
    """A smooth random curve with its middle at `through_um`."""
    step_um = 0.5
    along_um = np.arange(-length_um / 2, length_um / 2, step_um)
    bends = np.sin(along_um[:, None] / rng.uniform(40, 400, 4) + rng.uniform(0, 7, 4))
    heading = rng.uniform(0, 2 * np.pi) + 0.3 * bends.sum(axis=1)
    path_um = np.cumsum(step_um * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
    return Vessel(path_um - path_um[len(path_um) // 2] + through_um, width_um)


def vessel_shadow(
    vessels: list[Vessel], origin_um: np.ndarray, size_px: int, um_per_px: float, edge_um: float
) -> np.ndarray:
    """A square map that is 1 under a vessel and falls to 0 over about four times `edge_um`."""
    radius_um = np.zeros((size_px, size_px), np.float32)
    for vessel in vessels:
        points = np.rint((vessel.centreline_um - origin_um) / um_per_px).astype(int)
        x, y = points[((points >= 0) & (points < size_px)).all(axis=1)].T
        radius_um[y, x] = vessel.width_um / 2
    if not radius_um.any():
        return radius_um
    distance_px, nearest = ndimage.distance_transform_edt(radius_um == 0, return_indices=True)
    return expit((radius_um[tuple(nearest)] - distance_px * um_per_px) / edge_um).astype(np.float32)
