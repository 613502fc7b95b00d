"""Grading a simulated shot from its truth.

A quadrant's *recovery* is the F1 score of the plain Hessian-LoG finder, told the true pitch,
against the cones that are there. Cones under a vessel or taken by a lesion count as missed. Single
cones lost at random do not, so a sparse mosaic that is well resolved scores as well as a full one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from aocore.cones.hessian_log import find_cones
from aocore.cones.matching import match_cones
from aocore.geometry import EXPORT_UM_PER_PX, WINDOW_UM
from aocore.quality.categories import Cause
from aocore.simulation.camera import Camera, record
from aocore.simulation.variety import Patch

# A window is category 3 when each quadrant's recovery reaches this.
LEAST_RECOVERY = 0.61
HIDDEN_SHADOW = 0.55

_HALF_QUADRANT_PX = WINDOW_UM / 4 / EXPORT_UM_PER_PX
_WIDEST_SPOT_PITCH_PX = 14  # Further out, cones move apart but grow no wider.
_TOLERANCE_PITCHES = 0.36
# A blob below this share of a typical cone's strength would not be taken for a cone.
_FAINT_SHARE = 0.4
# A blob that is not this many times a typical blob of pure noise may have met a cone by chance.
_ABOVE_NOISE = 2.1
# A cone that is out of sight lowers a density, so it weighs more than one that is misplaced.
_UNSEEN_WEIGHT = 1.5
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
    expected = (
        hits + visible + count(found_xy[distracting]) + _UNSEEN_WEIGHT * (under_vessel + in_lesion)
    )
    recovery = 2 * hits / np.maximum(expected, 1)

    causes = list(Cause)
    fault, excess = _camera_fault(camera)
    no_mosaic = (in_lesion > 0.25 * visible) | (patch.kind == "veiled" or patch.pitch_um < 4)
    cameras_fault = ~no_mosaic | (excess > _HIDING_EXCESS)
    cause = np.where(cameras_fault, causes.index(fault), causes.index(Cause.NO_CONES))
    cause[under_vessel > 0.2 * (visible + under_vessel)] = causes.index(Cause.VESSEL)
    return QuadrantLabels(recovery, cause)


def _noise_strength(camera: Camera, pitch_px: float) -> float:
    """The median strength of the blobs that this camera makes of an even field."""
    plain = replace(camera, uneven_light=0, gamma=1, clipped_share=0, jpeg_quality=None)
    noise = record(np.ones((48, 48), np.float32), plain, np.random.default_rng(0))
    return float(np.median(find_cones(noise, pitch_px)[1]))


def _cone_band_transfer(psf: np.ndarray | None) -> float:
    """The mean MTF at the row spacings of cones 6.5 to 10 µm apart."""
    if psf is None:
        return 1.0
    per_um = np.hypot(fft.rfftfreq(64), fft.fftfreq(64)[:, None]) / EXPORT_UM_PER_PX
    return float(abs(fft.rfft2(psf, (64, 64)))[(per_um > 0.115) & (per_um < 0.178)].mean())


def _camera_fault(camera: Camera) -> tuple[Cause, float]:
    """Whichever of blur and noise is further past its limit, and by what factor."""
    excess = {
        Cause.BLUR: _POOR_TRANSFER / _cone_band_transfer(camera.psf),
        Cause.NOISE: camera.noise / _POOR_NOISE,
    }
    return max(excess.items(), key=lambda item: item[1])
