"""A retina as a perfect camera would see it, with the truth in that picture's pixels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from aocore.geometry import EXPORT_UM_PER_PX, RTX1_EXPORT_PX
from aocore.simulation.retina import Raster, Retina

_SPOT_REACH_SIGMAS = 3.6
_SPOTS_PER_BATCH = 4000


@dataclass(frozen=True)
class View:
    """Where a picture lies. A positive rotation turns its x axis towards the retina's y axis."""

    centre_um: tuple[float, float] = (0.0, 0.0)
    shape: tuple[int, int] = (RTX1_EXPORT_PX, RTX1_EXPORT_PX)
    um_per_px: float = EXPORT_UM_PER_PX
    rotation_deg: float = 0.0

    def to_retina(self, points_px: np.ndarray) -> np.ndarray:
        return (points_px - self._middle_px) @ self.steps_um.T + self.centre_um

    def to_pixels(self, points_um: np.ndarray) -> np.ndarray:
        return (points_um - self.centre_um) @ np.linalg.inv(self.steps_um).T + self._middle_px

    @property
    def steps_um(self) -> np.ndarray:
        """Its columns are one pixel's step in x and in y."""
        cos, sin = np.cos(np.radians(self.rotation_deg)), np.sin(np.radians(self.rotation_deg))
        return self.um_per_px * np.array([[cos, -sin], [sin, cos]])

    @property
    def _middle_px(self) -> np.ndarray:
        return (np.array(self.shape[::-1]) - 1) / 2


@dataclass(frozen=True, eq=False)
class Scene:
    """`pixels` hold cones, haze and shadows, before blur and noise; a median cone adds 1."""

    pixels: np.ndarray
    cones_xy: np.ndarray
    cone_shadow: np.ndarray  # for each cone, 1 under a vessel
    lesion_sites_xy: np.ndarray


def render(retina: Retina, view: View) -> Scene:
    cones_xy = view.to_pixels(retina.cones_um)
    sites_xy = view.to_pixels(retina.lesion_sites_um)
    pixels = np.zeros(view.shape, np.float32)
    nearby = np.flatnonzero(_within(cones_xy, view.shape, margin_px=8 / view.um_per_px))
    nearby = nearby[np.argsort(cones_xy[nearby, 1])]
    for start in range(0, len(nearby), _SPOTS_PER_BATCH):
        batch = nearby[start : start + _SPOTS_PER_BATCH]
        _add_spots(pixels, retina, batch, cones_xy[batch], view)
    if retina.appearance.halo:
        halo_px = retina.appearance.halo_um / view.um_per_px
        pixels += retina.appearance.halo * ndimage.gaussian_filter(pixels, halo_px, truncate=3)
    if len(retina.rods_um):
        pixels += _rod_light(retina, view)
    pixels += _sample(retina.glow, view) + _sample(retina.floor, view)
    seen = _within(cones_xy, view.shape)
    return Scene(
        pixels=np.maximum(pixels, 0),
        cones_xy=cones_xy[seen],
        cone_shadow=retina.shadow.at(retina.cones_um[seen]),
        lesion_sites_xy=sites_xy[_within(sites_xy, view.shape)],
    )


def _within(points_xy: np.ndarray, shape: tuple[int, int], margin_px: float = 0) -> np.ndarray:
    half_xy = np.array(shape[::-1]) / 2
    return (abs(points_xy + 0.5 - half_xy) < half_xy + margin_px).all(axis=1)


def _sample(raster: Raster, view: View) -> np.ndarray:
    corner_px = (view.to_retina(np.zeros(2)) - raster.origin_um) / raster.um_per_px
    steps = view.steps_um[::-1, ::-1] / raster.um_per_px
    return ndimage.affine_transform(
        raster.values, steps, corner_px[::-1], view.shape, order=1, mode="grid-wrap"
    )


def _rod_light(retina: Retina, view: View) -> np.ndarray:
    rods_xy = view.to_pixels(retina.rods_um)
    inside = _within(rods_xy, view.shape)
    x, y = np.rint(rods_xy[inside]).astype(int).T
    points = np.zeros(view.shape, np.float32)
    np.add.at(points, (y, x), retina.rod_reflectance[inside].astype(np.float32))
    sigma_px = retina.appearance.rod_sigma_um / view.um_per_px
    return 2 * np.pi * sigma_px**2 * ndimage.gaussian_filter(points, sigma_px)


def _add_spots(
    pixels: np.ndarray, retina: Retina, chosen: np.ndarray, centres_xy: np.ndarray, view: View
) -> None:
    sigma_px = (retina.spot_sigma_um[chosen] / view.um_per_px).astype(np.float32)[..., None, None]
    reach_px = int(np.ceil(_SPOT_REACH_SIGMAS * np.quantile(sigma_px, 0.9)))
    offsets = np.arange(-reach_px, reach_px + 1)
    x, y = np.rint(centres_xy).astype(int).T[..., None] + offsets
    dx = (x - centres_xy[:, :1]).astype(np.float32)[:, None, :]
    dy = (y - centres_xy[:, 1:]).astype(np.float32)[:, :, None]
    angle = (retina.spot_angle_rad[chosen] - np.radians(view.rotation_deg)).astype(np.float32)
    cos, sin = np.cos(angle)[:, None, None], np.sin(angle)[:, None, None]
    u, v = (cos * dx + sin * dy) / sigma_px[:, 0], (cos * dy - sin * dx) / sigma_px[:, 1]
    distance2 = u**2 + v**2
    spots = np.exp(-distance2 / 2) * (1 - retina.appearance.dark_ring * distance2)
    if retina.appearance.split_share:
        along, across, unevenness = retina.spot_lobes[chosen].T[..., None, None]
        spots *= 1 + along * (u**2 - 1) + across * (v**2 - 1) + unevenness * u
    spots *= retina.reflectance[chosen, None, None]
    rows, columns = pixels.shape
    inside = ((y >= 0) & (y < rows))[:, :, None] & ((x >= 0) & (x < columns))[:, None, :]
    flat_index = y[:, :, None] * columns + x[:, None, :]
    np.add.at(pixels.ravel(), flat_index[inside], spots[inside])
