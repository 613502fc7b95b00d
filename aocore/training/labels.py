"""Grading a simulated shot from its truth.

A quadrant's *recovery* is the F1 score of the plain Hessian-LoG finder, told the true pitch,
against the cones that are there. Cones under a vessel or taken by a lesion count as missed. Single
cones lost at random do not, so a sparse mosaic that is well resolved scores as well as a full one.
Recovery is marked down where the cones are faint beside the rest of the quadrant: the eye misses
them there, and a blurred fine mosaic looks just like a faint coarse one. Where they
stand out, a right count earns credit even if blur has moved the spots, as it would from a grader.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage

from aocore.cones.hessian_log import find_cones
from aocore.cones.matching import match_cones
from aocore.geometry import EXPORT_UM_PER_PX, WINDOW_UM
from aocore.image import resample
from aocore.quality.categories import Cause
from aocore.simulation.camera import Camera, record
from aocore.simulation.variety import Patch

# A window is category 3 when each quadrant's recovery reaches this.
LEAST_RECOVERY = 0.56
HIDDEN_SHADOW = 0.55

_HALF_QUADRANT_PX = WINDOW_UM / 4 / EXPORT_UM_PER_PX
_WIDEST_SPOT_PITCH_PX = 14  # Further out, cones move apart but grow no wider.
_TOLERANCE_PITCHES = 0.36
# A blob below this share of a typical cone's strength would not be taken for a cone.
_FAINT_SHARE = 0.4
# A blob that is not this many times a typical blob of pure noise may have met a cone by chance.
_ABOVE_NOISE = 2.1
# A cone that is out of sight lowers a density, so it weighs more than one that is misplaced.
_UNSEEN_WEIGHT = 2.5
# By the share of a quadrant's SD that lies in cone-sized detail.
_FAINTNESS_PENALTY = (0.10, 0.31), (0.28, 0.0)
_COUNT_CREDIT = (0.22, 0.31), (0.3, 0.85)
# Where blur and noise begin to cost cones; at `_HIDING_EXCESS` times that, they hide a mosaic.
_POOR_TRANSFER = 0.33
_POOR_NOISE = 0.08
_HIDING_EXCESS = 1.7


@dataclass(frozen=True, eq=False)
class QuadrantLabels:
    recovery: np.ndarray
    cause: np.ndarray  # index into Cause; it means something only where recovery is low


def label_quadrants(
    patch: Patch, camera: Camera, pixels: np.ndarray, centres_px: np.ndarray
) -> QuadrantLabels:
    """Labels (n, n) of the quadrants centred on each pair of `centres_px`, rows by columns."""
    scene, pitch_px = patch.scene, patch.pitch_um / EXPORT_UM_PER_PX

    def count(points_xy: np.ndarray) -> np.ndarray:
        distance_px = abs(points_xy.T[:, None, :] - centres_px[:, None])
        in_x, in_y = np.clip((_HALF_QUADRANT_PX - distance_px) / 6 + 0.5, 0, 1)
        return in_y @ in_x.T

    has_mosaic = patch.kind != "veiled" and patch.pitch_um >= 4
    hidden = scene.cone_shadow > HIDDEN_SHADOW
    visible_xy = scene.cones_xy[~hidden]
    sought_px = min(pitch_px, _WIDEST_SPOT_PITCH_PX)
    found_xy, strength = find_cones(pixels, sought_px)
    clear = strength > _ABOVE_NOISE * _noise_strength(camera, sought_px)
    found_xy, strength = found_xy[clear], strength[clear]
    partner = match_cones(found_xy, visible_xy, _TOLERANCE_PITCHES * pitch_px)
    matched = partner >= 0
    distracting = ~matched
    if matched.any():
        distracting &= strength > _FAINT_SHARE * np.median(strength[matched])

    hits = count(visible_xy[partner[matched]])
    under_vessel, in_lesion = count(scene.cones_xy[hidden]), count(scene.lesion_sites_xy)
    visible = count(visible_xy)
    unseen = _UNSEEN_WEIGHT * (under_vessel + in_lesion)
    expected = hits + visible + count(found_xy[distracting]) + unseen
    recovery = 2 * hits / np.maximum(expected, 1)
    detail = _detail_share(pixels, centres_px)
    recovery = np.maximum(recovery - np.interp(detail, *_FAINTNESS_PENALTY), 0)
    if has_mosaic:
        found = count(found_xy)
        by_count = np.minimum(found, visible) / np.maximum(np.maximum(found, visible) + unseen, 1)
        recovery = np.maximum(recovery, by_count * np.interp(detail, *_COUNT_CREDIT))

    causes = list(Cause)
    fault, excess = _camera_fault(camera)
    no_mosaic = (in_lesion > 0.25 * visible) | (not has_mosaic)
    cameras_fault = ~no_mosaic | (excess > _HIDING_EXCESS)
    cause = np.where(cameras_fault, causes.index(fault), causes.index(Cause.NO_CONES))
    cause[under_vessel > 0.2 * (visible + under_vessel)] = causes.index(Cause.VESSEL)
    return QuadrantLabels(recovery, cause)


def _detail_share(pixels: np.ndarray, centres_px: np.ndarray) -> np.ndarray:
    sensor = resample(pixels - pixels.mean(), (len(pixels) // 2, len(pixels) // 2))
    detail = ndimage.gaussian_filter(sensor, 0.5) - ndimage.gaussian_filter(sensor, 1.3)
    within = abs(2 * np.arange(len(sensor)) + 0.5 - centres_px[:, None]) < _HALF_QUADRANT_PX
    mean = within / within.sum(axis=1, keepdims=True)
    power, square, level = (mean @ values @ mean.T for values in (detail**2, sensor**2, sensor))
    return np.sqrt(power / np.maximum(square - level**2, 1e-12))


def _noise_strength(camera: Camera, pitch_px: float) -> float:
    """The median strength of the blobs that this camera makes of an even field."""
    plain = replace(camera, uneven_light=0, gamma=1, clipped_share=0, jpeg_quality=None)
    noise = record(np.ones((48, 48), np.float32), plain, np.random.default_rng(0))
    return float(np.median(find_cones(noise, pitch_px)[1]))


def cone_band_transfer(psf: np.ndarray | None) -> float:
    """The mean MTF at the row spacings of cones 6.5 to 10 µm apart."""
    if psf is None:
        return 1.0
    per_um = np.hypot(fft.rfftfreq(64), fft.fftfreq(64)[:, None]) / EXPORT_UM_PER_PX
    return float(abs(fft.rfft2(psf, (64, 64)))[(per_um > 0.115) & (per_um < 0.178)].mean())


def _camera_fault(camera: Camera) -> tuple[Cause, float]:
    """Whichever of blur and noise is further past its limit, and by what factor."""
    excess = {
        Cause.BLUR: _POOR_TRANSFER / cone_band_transfer(camera.psf),
        Cause.NOISE: camera.noise / _POOR_NOISE,
    }
    return max(excess.items(), key=lambda item: item[1])
