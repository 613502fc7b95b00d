"""Fits models/grading.json: the default grader's last layer, and both LAPE classifiers."""

from pathlib import Path

import numpy as np
from rich.progress import track
from sklearn.linear_model import LogisticRegression

from aocore.quality.lape import stretched_lape
from aocore.quality.lape_fit import fit_lape
from aocore.quality.model import GRADING_MODEL_FILE, GradingModel, LapeClassifiers
from aocore.quality.survey import SURVEY_FILE, run_grading_network
from aocore.quality.windows import window_features
from aocore.training.shots import graded_crops, random_shots, rtx1_like_shots

LAST_LAYER_PATCHES = 3000
LAPE_PATCHES = 1200
LEAST_PROBABILITY = 0.6


def train(out_dir: Path, seed: int) -> None:
    """Needs the survey network in `out_dir`."""
    # A stream of its own, so that the last layer is calibrated on shots the network has not seen.
    rng = np.random.default_rng([seed, 1])
    weights, bias = fit_last_layer(out_dir / SURVEY_FILE, rng, LAST_LAYER_PATCHES)
    model = GradingModel(
        "shipped", weights, bias, fit_lape_classifiers(rng, LAPE_PATCHES), LEAST_PROBABILITY
    )
    (out_dir / GRADING_MODEL_FILE).write_text(model.to_json(), encoding="utf-8")


def fit_last_layer(
    network: Path, rng: np.random.Generator, patches: int
) -> tuple[tuple[float, ...], float]:
    features, resolved = [], []
    for shot in track(random_shots(rng, patches), "Calibrating", patches):
        centres_xy, is_resolved = shot.corner_windows()
        features.append(window_features(run_grading_network(shot.image, network), centres_xy))
        resolved.append(is_resolved)
    fit = LogisticRegression(alpha=20, max_iter=1000).fit(np.vstack(features), np.hstack(resolved))
    return tuple(fit.coef_[0].tolist()), float(fit.intercept_[0])


def fit_lape_classifiers(rng: np.random.Generator, patches: int) -> LapeClassifiers:
    crops, categories = graded_crops(rtx1_like_shots(rng, patches), rng)
    patch_of_crop = np.arange(len(crops)) // 4
    return fit_lape(stretched_lape(crops), categories, patch_of_crop, rng).classifiers
