"""Training Lazareva's forest, on a wider range of eyes than her grid holds."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.image import resample
from aocore.optics.aberrations import random_aberrations
from aocore.optics.psf import point_spread
from aocore.restoration import lazareva
from aocore.restoration.forest import Forest
from aocore.restoration.wavefront import NOLL_TERMS, as_terms, with_positive_defocus
from aocore.simulation.camera import Camera, photograph
from aocore.simulation.variety import random_patch

_SCENES = 800
_PSFS_PER_SCENE = 25
_SCENE_PX = 128
_CHECKED_ROWS = 50


def train(out_dir: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    scenes = (random_patch(rng, _SCENE_PX, "healthy").scene.pixels for _ in range(_SCENES))
    samples = [_sample(rng, scene) for scene in scenes for _ in range(_PSFS_PER_SCENE)]
    features, targets = map(np.array, zip(*samples, strict=True))
    forest, path = fit_forest(features, targets, seed), out_dir / lazareva.FOREST_FILE
    forest.save(path)
    checked = features[:_CHECKED_ROWS]
    leaves = [forest.leaves(row) - forest.roots for row in checked]
    np.savez_compressed(path.with_suffix(".check.npz"), features=checked, leaves=leaves)


def fit_forest(features: np.ndarray, targets: np.ndarray, seed: int) -> Forest:
    """The paper's 80 trees of depth 15, checked against the arrays that they are turned into."""
    fitted = RandomForestRegressor(
        80, max_depth=15, min_samples_leaf=8, max_features="sqrt", random_state=seed
    ).fit(features, targets)
    forest = Forest.from_sklearn(fitted, features, targets)
    np.testing.assert_array_equal(
        [forest.leaves(row) - forest.roots for row in features[:_CHECKED_ROWS]],
        fitted.apply(features[:_CHECKED_ROWS]),
    )
    return forest


def _sample(rng: np.random.Generator, scene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    drawn = random_aberrations(rng, rng.uniform(0, 0.2))
    coefficients_um = with_positive_defocus(np.array([drawn[term] for term in NOLL_TERMS]))
    psf = point_spread(as_terms(coefficients_um), EXPORT_UM_PER_PX, 33)
    export = photograph(scene, Camera(psf, noise=rng.uniform(0.004, 0.03)), rng)
    denoised = lazareva.filter_noise(resample(export, (_SCENE_PX // 2, _SCENE_PX // 2)))
    cones_xy = lazareva.brightest_cones(denoised, np.ones(denoised.shape, bool))
    return lazareva.cone_features(denoised, cones_xy), coefficients_um
