"""What the survey network should say of a simulated shot, from that shot's truth.

A quadrant's *visibility* is how closely its cone-sized detail follows the true cones: their
correlation, times the share of the quadrant that no lesion or vessel has taken.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from aocore.geometry import EXPORT_UM_PER_PX, SENSOR_UM_PER_PX, WINDOW_UM
from aocore.image import rescale_points
from aocore.simulation.camera import Camera
from aocore.simulation.variety import Patch

# A window is category 3 when each quadrant's visibility reaches the first, and its share of
# cone-sized detail the second. The eye misses fainter cones, though a count may not.
LEAST_VISIBILITY = 0.22
LEAST_DETAIL_SHARE = 0.24
# Rows of cones this close are under three sensor pixels apart.
FINEST_PITCH_UM = 5.0
_HALF_QUADRANT_PX = WINDOW_UM / 4 / SENSOR_UM_PER_PX
# In sensor pixels: the widths that leave cone-sized detail, and that of a typical cone.
_DETAIL_SIGMAS_PX = (0.5, 2.5)
_CONE_SIGMA_PX = 0.9


@dataclass(frozen=True, eq=False)
class CellLabels:
    """Truth at each pair of the given centres, rows by columns."""

    visibility: np.ndarray
    content: np.ndarray  # (4, n, n): the shares of cones, no cones, vessel and too fine


def cone_mass(patch: Patch, shape: tuple[int, ...]) -> np.ndarray:
    """Share each cone's unit mass among its four nearest sensor pixels."""
    x, y = rescale_points(patch.scene.cones_xy, patch.scene.pixels.shape, shape).T
    in_y, in_x = (
        np.maximum(1 - abs(at - np.arange(size)[:, None]), 0).astype(np.float32)
        for at, size in zip((y, x), shape, strict=True)
    )
    return np.minimum(in_y @ in_x.T, 1)


def label_cells(
    patch: Patch, sensor: np.ndarray, mass: np.ndarray, centres_px: np.ndarray
) -> CellLabels:
    """Label a square shot at `centres_px`, which are sensor pixels along either axis."""
    pixels_xy = np.stack(np.meshgrid(centres_px, centres_px), axis=-1).reshape(-1, 2)
    scene_xy = rescale_points(pixels_xy, sensor.shape, patch.scene.pixels.shape)
    points_um = patch.view.to_retina(scene_xy)
    shape = (len(centres_px),) * 2
    vessel = patch.retina.shadow.at(points_um).reshape(shape) ** 2
    lesion = patch.retina.lesion.at(points_um).reshape(shape) * (1 - vessel)
    mosaic = 1 - vessel - lesion
    too_fine = patch.pitch_um < FINEST_PITCH_UM
    content = np.stack([mosaic * (not too_fine), lesion, vessel, mosaic * too_fine])

    narrow, wide = _DETAIL_SIGMAS_PX
    seen, true = (
        ndimage.gaussian_filter(values, sigma) - ndimage.gaussian_filter(values, wide, truncate=3)
        for values, sigma in ((sensor, narrow), (mass, _CONE_SIGMA_PX))
    )
    over_pixels, over_cells = (
        _quadrant_weights(centres_px, at) for at in (np.arange(len(sensor)), centres_px)
    )
    shared, seen_power, true_power = (
        over_pixels @ values @ over_pixels.T for values in (seen * true, seen**2, true**2)
    )
    correlation = shared / np.sqrt(seen_power * true_power + 1e-20)
    visibility = np.maximum(correlation, 0) * (over_cells @ mosaic @ over_cells.T) ** 2
    return CellLabels(visibility, content)


def camera_labels(camera: Camera) -> list[float]:
    """Return the optics' transfer, its two components of astigmatism, and the noise, each on
    the scale that `aocore.quality.network` reads."""
    transfer, *uneven = _cone_band_transfer(camera.psf)
    noise = np.log(camera.noise / 0.03)
    return [5 * transfer**0.5, *np.multiply(10, uneven), noise]


def _cone_band_transfer(psf: np.ndarray | None) -> np.ndarray:
    """Return the MTF at the row spacings of cones 6.5 to 10 µm apart: its mean, then its two
    components that vary with twice the direction."""
    if psf is None:
        return np.array([1.0, 0, 0])
    per_um = (fft.rfftfreq(64) + 1j * fft.fftfreq(64)[:, None]) / EXPORT_UM_PER_PX
    band = (abs(per_um) > 0.115) & (abs(per_um) < 0.178)
    transfer = abs(fft.rfft2(psf, (64, 64)))[band]
    uneven = np.mean((transfer - transfer.mean()) * np.exp(2j * np.angle(per_um[band])))
    return np.array([transfer.mean(), uneven.real, uneven.imag])


def _quadrant_weights(centres_px: np.ndarray, samples_px: np.ndarray) -> np.ndarray:
    weights = np.clip(_HALF_QUADRANT_PX + 0.5 - abs(samples_px - centres_px[:, None]), 0, 1)
    return weights / weights.sum(axis=1, keepdims=True)
