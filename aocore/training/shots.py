"""Simulated shots of every quality, for training and testing the graders."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aocore.geometry import EXPORT_UM_PER_PX, Scale, crop_windows
from aocore.image import RetinalImage, rescale_points
from aocore.quality.categories import MOST_TRUNCATED_SHARE, Category
from aocore.quality.network import detail_share
from aocore.simulation.camera import Camera, photograph, random_psf, truncate
from aocore.simulation.variety import Patch, random_camera, random_patch
from aocore.training.labels import (
    LEAST_DETAIL_SHARE,
    LEAST_VISIBILITY,
    cone_mass,
    label_cells,
)

EXPORT_SCALE = Scale(EXPORT_UM_PER_PX)
_NOISY = 0.06
_RTX1_APPEARANCE: dict[str, Any] = {
    "spot_width": 0.2,
    "reflectance_spread": 0.25,
    "mottle": 0.12,
    "haze_sd": 0.14,
    "haze_slope": 1.8,
    "floor_sd": 0.03,
}


@dataclass(frozen=True, eq=False)
class TrainingShot:
    patch: Patch
    camera: Camera
    pixels: np.ndarray

    @property
    def image(self) -> RetinalImage:
        return RetinalImage(self.pixels, np.ones(self.pixels.shape, bool), EXPORT_SCALE)

    def corner_windows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centres of the four corner windows, and whether each is category 3."""
        corners_px = np.array([0, len(self.pixels) - EXPORT_SCALE.window_px])
        ends_px = corners_px + (EXPORT_SCALE.window_px - 1) / 2
        centres_xy = np.stack(np.meshgrid(ends_px, ends_px), axis=-1).reshape(4, 2)
        sensor = self.image.sensor
        shares = detail_share(sensor - sensor.mean(), np.ones(sensor.shape, bool))
        stands_out = self._in_quadrants(shares, centres_xy).mean(axis=0) >= LEAST_DETAIL_SHARE
        return centres_xy, stands_out & (self.least_visibility(centres_xy) >= LEAST_VISIBILITY)

    def least_visibility(self, centres_xy: np.ndarray) -> np.ndarray:
        """Return the true visibility of each window's worst quadrant."""
        sensor = self.image.sensor
        steps_px = np.arange(0, len(sensor), 2) + 0.5
        labels = label_cells(self.patch, sensor, cone_mass(self.patch, sensor.shape), steps_px)
        return self._in_quadrants(labels.visibility, centres_xy).min(axis=0)

    def _in_quadrants(self, values: np.ndarray, centres_xy: np.ndarray) -> np.ndarray:
        """Read a map of any pitch at the centres of the windows' quadrants, as (4, n)."""
        offsets = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]]) * EXPORT_SCALE.window_px / 4
        quadrants_xy = rescale_points(
            centres_xy[:, None] + offsets, self.pixels.shape, values.shape
        )
        column, row = np.rint(quadrants_xy).astype(int).T
        return values[row, column]


def random_shots(
    rng: np.random.Generator, patches: int, shots_each: int = 1
) -> Iterator[TrainingShot]:
    for _ in range(patches):
        patch = random_patch(rng)
        for _ in range(shots_each):
            camera = _camera_of_any_quality(rng)
            if patch.kind in ("sparse", "wide") and camera.noise > _NOISY and rng.random() < 0.6:
                # Noise hides dim cones. Were loss as common there, every noisy count would run low.
                camera = _camera_of_any_quality(rng)
            if camera.psf is not None and rng.random() < 0.2:
                # Real exports have more power at the cones' frequency than the optics pass.
                camera = replace(
                    camera, sharpening=rng.uniform(0.5, 3), noise_smoothing_px=rng.uniform(0.3, 0.9)
                )
            if patch.pitch_um < 8 and rng.random() < 0.1:
                # Many averaged frames, strongly sharpened: a blurred mosaic still stands out.
                camera = replace(
                    random_camera(rng, rng.uniform(0.1, 0.26), rng.uniform(0.003, 0.012)),
                    sharpening=rng.uniform(2, 8),
                    noise_smoothing_px=rng.uniform(0.4, 0.9),
                )
            yield TrainingShot(patch, camera, photograph(patch.scene.pixels, camera, rng))


def rtx1_like_shots(rng: np.random.Generator, patches: int) -> Iterator[TrainingShot]:
    """Shots with one camera's noise and processing, whose LAPE matches real good and poor sites.

    Over all cameras LAPE follows noise more than it follows cones, and no cut-off would hold.
    """
    for _ in range(patches):
        kind = str(rng.choice(["healthy", "vessel", "coneless"], p=[0.8, 0.1, 0.1]))
        patch = random_patch(rng, 128, kind, rng.uniform(5.8, 8), **_RTX1_APPEARANCE)
        rms_um = rng.uniform(0.03, 0.1) if rng.random() < 0.5 else rng.uniform(0.1, 0.4)
        camera = Camera(random_psf(rng, rms_um), 0.008, noise_smoothing_px=0.5, sharpening=1.6)
        yield TrainingShot(patch, camera, photograph(patch.scene.pixels, camera, rng))


def graded_crops(
    shots: Iterable[TrainingShot], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The shots' corner windows and their categories. A fifth are truncated, as Sampson's were."""
    crops, categories = [], []
    for shot in shots:
        centres_xy, resolved = shot.corner_windows()
        for crop, is_resolved in zip(
            crop_windows(shot.pixels, centres_xy, EXPORT_SCALE.window_px), resolved, strict=True
        ):
            lost_share = rng.choice(
                [0, rng.uniform(0, 0.04), rng.uniform(0.06, 1)], p=[0.72, 0.08, 0.2]
            )
            crops.append(truncate(crop, rng, lost_share))
            category = Category.RESOLVED if is_resolved else Category.UNRESOLVED
            categories.append(Category.TRUNCATED if lost_share > MOST_TRUNCATED_SHARE else category)
    return np.array(crops), np.array(categories, np.int64)


def _camera_of_any_quality(rng: np.random.Generator) -> Camera:
    match rng.choice(
        ["scanning", "good", "soft", "blurred", "noisy"], p=[0.12, 0.45, 0.2, 0.09, 0.14]
    ):
        case "scanning":
            return random_camera(rng, None)
        case "good":
            return random_camera(rng, rng.uniform(0.02, 0.11))
        case "soft":
            return random_camera(rng, rng.uniform(0.1, 0.19))
        case "blurred":
            return random_camera(rng, rng.triangular(0.17, 0.2, 0.55))
    return random_camera(rng, rng.uniform(0.02, 0.12), noise=_NOISY * 12 ** rng.beta(1, 1.8))
