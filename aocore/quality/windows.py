"""Grades and cone densities of 50 µm windows."""

from enum import StrEnum

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from scipy.special import logit, softmax

from aocore.geometry import window_corners, window_sums
from aocore.quality.categories import MOST_TRUNCATED_SHARE, Category, Cause
from aocore.quality.model import GradingModel, shipped_model
from aocore.quality.survey import NetworkOutput

# Windows whose odds of category 3 lie within this factor of the deciding odds need review.
_REVIEW_ODDS_FACTOR = 3
# Nearer the fovea the rtx1 cannot resolve every cone, and counts run low.
UNRESOLVED_RADIUS_DEG = 2.0
DENSITY_COLUMNS = ["cone_count", "density_per_mm2", "density_per_deg2"]

_QUADRANT_OFFSETS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]]) / 4
_CAUSE_CHANNELS = slice(1, 1 + len(Cause))


class Missing(StrEnum):
    """Why a window has no density."""

    TRUNCATED = "truncated"
    UNRESOLVED = "cones not visible throughout"
    UNCOUNTABLE = "cones too unclear to count"
    FOVEAL = "within 2 degrees of the fovea"


def measure_windows(
    network_output: NetworkOutput,
    centres_xy: np.ndarray,
    model: GradingModel | None = None,
    categories: np.ndarray | None = None,
    checked: np.ndarray | bool = False,
) -> pd.DataFrame:
    """One row for each centre: its grade, the cause of a poor one, and the density of a good one.

    `categories` from another grader replace the CNN's. Whoever grades, a density needs the shipped
    CNN's agreement too, because only it knows where its own cone finder can be trusted, unless
    a person has `checked` that window's cones by eye.
    """
    centres_xy = np.reshape(centres_xy, (-1, 2))
    window_px = network_output.scale.window_px
    quadrants = _quadrant_evidence(network_output, centres_xy)
    features = _features(quadrants)
    area_px = window_sums(network_output.covered, centres_xy, window_px)
    truncated = area_px < (1 - MOST_TRUNCATED_SHARE) * window_px**2
    trusted = shipped_model().categories(features, truncated) == Category.RESOLVED
    countable = ~truncated & (trusted | checked)

    probability = np.full(len(centres_xy), np.nan)
    model = model or shipped_model()
    if categories is None:
        probability[~truncated] = model.probability(features[~truncated])
        categories = model.categories(features, truncated)
    missing = np.select(
        [truncated, categories != Category.RESOLVED, ~countable],
        [Missing.TRUNCATED.value, Missing.UNRESOLVED.value, Missing.UNCOUNTABLE.value],
        "",
    )

    counts = np.where(
        missing == "", count_cones(network_output.cones_xy, centres_xy, window_px), np.nan
    )
    per_px2 = counts / np.maximum(area_px, 1)
    return pd.DataFrame(
        {
            "x_px": centres_xy[:, 0],
            "y_px": centres_xy[:, 1],
            "category": categories,
            "probability": probability,
            "review": abs(logit(probability) - logit(model.least_probability))
            < np.log(_REVIEW_ODDS_FACTOR),
            "cause": np.where(categories == Category.UNRESOLVED, _causes(quadrants), ""),
            "cone_count": counts,
            "density_per_mm2": per_px2 * (network_output.scale.px_per_mm or np.nan) ** 2,
            "density_per_deg2": per_px2 * (network_output.scale.px_per_deg or np.nan) ** 2,
            "missing_reason": missing,
        }
    )


def count_cones(cones_xy: np.ndarray, centres_xy: np.ndarray, window_px: int) -> np.ndarray:
    boxes_xy = window_corners(centres_xy, window_px) + (window_px - 1) / 2
    return cKDTree(cones_xy, 64, compact_nodes=False, balanced_tree=False).query_ball_point(
        boxes_xy, window_px / 2, p=np.inf, return_length=True
    )


def counted_cones(cones_xy: np.ndarray, windows: pd.DataFrame, window_px: int) -> pd.DataFrame:
    """Every detection. Only those in a window with a density are `measurable` as cones."""
    counted_xy = windows.loc[windows["cone_count"].notna(), ["x_px", "y_px"]].to_numpy(float)
    distance_px, _ = cKDTree(counted_xy).query(
        cones_xy, p=np.inf, distance_upper_bound=window_px / 2
    )
    x, y = cones_xy.T
    return pd.DataFrame({"x_px": x, "y_px": y, "measurable": np.isfinite(distance_px)})


def sharp_without_cones(windows: pd.DataFrame) -> pd.Series:
    """Not near the fovea, since healthy cones are too fine to see there too."""
    foveal = windows["eccentricity_deg"] < UNRESOLVED_RADIUS_DEG
    return (windows["cause"] == Cause.NO_CONES) & ~foveal


def withhold_density(windows: pd.DataFrame, where: np.ndarray, reason: Missing) -> pd.DataFrame:
    """The windows with those densities emptied. Grades, and earlier reasons, stay."""
    where = where & (windows["missing_reason"] == "")
    windows = windows.copy()
    windows.loc[where, DENSITY_COLUMNS] = np.nan
    windows.loc[where, "missing_reason"] = reason.value
    return windows


def window_features(network_output: NetworkOutput, centres_xy: np.ndarray) -> np.ndarray:
    """What the CNN's last layer sees, (n, k): four recovery logits, worst first, then the hidden
    features of the worst quadrant and their mean over all four."""
    return _features(_quadrant_evidence(network_output, np.reshape(centres_xy, (-1, 2))))


def _quadrant_evidence(network_output: NetworkOutput, centres_xy: np.ndarray) -> np.ndarray:
    """(windows, 4, channels), the worst quadrant first."""
    evidence = network_output.evidence_at(
        centres_xy[:, None] + _QUADRANT_OFFSETS * network_output.scale.window_px
    )
    return np.take_along_axis(evidence, evidence[..., :1].argsort(axis=1), axis=1)


def _features(quadrants: np.ndarray) -> np.ndarray:
    hidden = quadrants[..., _CAUSE_CHANNELS.stop :]
    return np.hstack([quadrants[..., 0], hidden[:, 0], hidden.mean(axis=1)])


def _causes(quadrants: np.ndarray) -> np.ndarray:
    """The likeliest cause, with the poorest quadrants counting most."""
    weights = softmax(-2 * quadrants[..., :1], axis=1)
    likelihood = (weights * softmax(quadrants[..., _CAUSE_CHANNELS], axis=2)).sum(axis=1)
    return np.array([cause.value for cause in Cause])[likelihood.argmax(axis=1)]
