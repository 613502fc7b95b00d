"""Fitting Sampson's two LAPE classifiers: a rounded straight line, and a forest's cut-offs."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold
from statsmodels.nonparametric.smoothers_lowess import lowess

from aocore.errors import InputError
from aocore.quality.categories import Category
from aocore.quality.model import LapeClassifiers

FOLDS = 10
TREES = 1000
_GRID_STEP = 0.1
# Sampson gives neither a leaf size nor the Loess span; these are ours.
_LEAF_SHARE = 0.01
_SMALLEST_LEAF = 10
_LOESS_SPAN_LAPE = 16.0
_WINDOWS_PER_TREE = 5000


@dataclass(frozen=True, eq=False)
class LapeFit:
    """`curves` (3, n) are the forest's smoothed probabilities of each category over `grid`.

    The accuracies are cross-validated, with each subject wholly inside one fold.
    """

    classifiers: LapeClassifiers
    linear_accuracy: float
    forest_accuracy: float
    grid: np.ndarray
    curves: np.ndarray


def fit_lape(
    lape: np.ndarray,
    category: np.ndarray,
    subjects: np.ndarray,
    rng: np.random.Generator,
    trees: int = TREES,
) -> LapeFit:
    """Fit both classifiers to windows' LAPE and categories. The folds share `trees` among them."""
    lape, category = np.asarray(lape, float), np.asarray(category, int)
    folds = min(FOLDS, len(np.unique(subjects)))
    if folds < 2 or np.ptp(lape) == 0 or np.ptp(category) == 0:
        raise InputError("LAPE cannot be fitted: it needs two subjects, categories and values.")
    linear, forest = np.empty((2, len(lape)), int)
    for fitted, left_out in GroupKFold(folds).split(lape, groups=subjects):
        classifiers, *_ = _fit(lape[fitted], category[fitted], max(trees // FOLDS, 1), rng)
        linear[left_out] = classifiers.linear(lape[left_out])
        forest[left_out] = classifiers.forest(lape[left_out])
    classifiers, grid, curves = _fit(lape, category, trees, rng)
    accuracies = (float(np.mean(predicted == category)) for predicted in (linear, forest))
    return LapeFit(classifiers, next(accuracies), next(accuracies), grid, curves)


def _fit(
    lape: np.ndarray, category: np.ndarray, trees: int, rng: np.random.Generator
) -> tuple[LapeClassifiers, np.ndarray, np.ndarray]:
    (slope, intercept), *_ = np.linalg.lstsq(np.vander(lape, 2), category)
    grid = np.arange(0, max(lape.max(), _LOESS_SPAN_LAPE), _GRID_STEP)
    curves = _probability_curves(lape, category, grid, trees, rng)
    likeliest = np.array(Category)[curves.argmax(axis=0)]
    changes = np.flatnonzero(np.diff(likeliest))
    classifiers = LapeClassifiers(
        linear_intercept=float(intercept),
        linear_slope=float(slope),
        forest_cutoffs=tuple((grid[changes] + _GRID_STEP / 2).round(2).tolist()),
        forest_categories=tuple(likeliest[[*changes, -1]].tolist()),
    )
    return classifiers, grid, curves


def _probability_curves(
    lape: np.ndarray, category: np.ndarray, grid: np.ndarray, trees: int, rng: np.random.Generator
) -> np.ndarray:
    per_tree = min(len(lape), _WINDOWS_PER_TREE)
    forest = RandomForestClassifier(
        trees,
        max_samples=per_tree,
        min_samples_leaf=max(_SMALLEST_LEAF, round(_LEAF_SHARE * per_tree)),
        random_state=int(rng.integers(2**31)),
    ).fit(lape[:, None], category)
    curves = np.zeros((len(Category), len(grid)))
    span = round(_LOESS_SPAN_LAPE / _GRID_STEP) / len(grid)
    for label, curve in zip(forest.classes_, forest.predict_proba(grid[:, None]).T, strict=True):
        curves[label - 1] = lowess(curve, grid, span, it=0, delta=0.5, return_sorted=False)
    return curves.clip(0, 1)
