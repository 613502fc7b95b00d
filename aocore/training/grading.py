"""Fits models/grading.json: the default grader's last layer, and both LAPE classifiers."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.progress import track
from sklearn.linear_model import LogisticRegression

from aocore.quality.lape import stretched_lape
from aocore.quality.lape_fit import fit_lape
from aocore.quality.model import GRADING_MODEL_FILE, GradingModel, LapeClassifiers
from aocore.quality.survey import SURVEY_MODEL, survey_image
from aocore.quality.windows import window_features
from aocore.simulation.camera import Camera, photograph, random_psf
from aocore.simulation.variety import random_patch
from aocore.training.shots import Shot, graded_crops, random_shots

LAST_LAYER_PATCHES = 2500
LAPE_PATCHES = 1200
_RTX1_LOOK = {
    "spot_width": 0.2,
    "reflectance_spread": 0.25,
    "mottle": 0.12,
    "haze_sd": 0.14,
    "haze_slope": 1.8,
    "floor_sd": 0.03,
}


def train(out_dir: Path, seed: int) -> None:
    """Needs the survey network in `out_dir`."""
    # A stream of its own, so that the last layer is calibrated on shots the network has not seen.
    rng = np.random.default_rng([seed, 1])
    weights, bias = fit_last_layer(out_dir / f"{SURVEY_MODEL}.onnx", rng, LAST_LAYER_PATCHES)
    model = GradingModel("shipped", weights, bias, fit_lape_classifiers(rng, LAPE_PATCHES))
    (out_dir / GRADING_MODEL_FILE).write_text(model.to_json(), encoding="utf-8")


def fit_last_layer(
    network: Path, rng: np.random.Generator, patches: int
) -> tuple[tuple[float, ...], float]:
    features, resolved = [], []
    for shot in track(random_shots(rng, patches), "Calibrating", patches):
        centres_xy, is_resolved, _ = shot.corner_windows()
        features.append(window_features(survey_image(shot.image, network), centres_xy))
        resolved.append(is_resolved)
    fit = LogisticRegression(C=0.05, max_iter=1000).fit(np.vstack(features), np.hstack(resolved))
    return tuple(fit.coef_[0].tolist()), float(fit.intercept_[0])


def fit_lape_classifiers(rng: np.random.Generator, patches: int) -> LapeClassifiers:
    crops, categories = graded_crops(rtx1_like_shots(rng, patches), rng)
    patch_of_crop = np.arange(len(crops)) // 4
    return fit_lape(stretched_lape(crops), categories, patch_of_crop, rng).classifiers


def rtx1_like_shots(rng: np.random.Generator, patches: int) -> Iterator[Shot]:
    """Shots with one camera's noise and processing, whose LAPE matches real good and poor sites.

    Over all cameras LAPE follows noise more than it follows cones, and no cut-off would hold.
    """
    for _ in range(patches):
        kind = str(rng.choice(["healthy", "vessel", "coneless"], p=[0.8, 0.1, 0.1]))
        patch = random_patch(rng, 128, kind, rng.uniform(5.8, 8), **_RTX1_LOOK)
        rms_um = rng.uniform(0.03, 0.1) if rng.random() < 0.5 else rng.uniform(0.1, 0.4)
        camera = Camera(random_psf(rng, rms_um), 0.008, noise_smoothing_px=0.5, sharpening=1.6)
        yield Shot(patch, camera, photograph(patch.scene.pixels, camera, rng))
