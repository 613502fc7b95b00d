"""Grades and cone densities of 50 µm windows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from scipy.special import logit

from aocore.geometry import window_corners, window_sums
from aocore.quality.categories import MOST_TRUNCATED_SHARE, Category
from aocore.quality.columns import OVERRULE_COLUMNS, WINDOW_COLUMNS
from aocore.quality.intervals import count_sd, density_columns
from aocore.quality.model import GradingModel, shipped_model
from aocore.quality.overrules import Overrule, Rulings
from aocore.quality.status import STATUSES, WindowStatus, window_status
from aocore.quality.survey import NetworkOutput

# Windows whose odds of category 3 lie within this factor of the deciding odds need review.
_REVIEW_ODDS_FACTOR = 3
_QUADRANT_OFFSETS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]]) / 4
_ERROR_SAMPLES_A_SIDE = 8
_CAUSE_OF_CODE = np.array(["", *(status.value for status in STATUSES[1:])], object)
_MISSING_REASONS = {status.value: status.label.lower() for status in STATUSES} | {
    WindowStatus.MEASURED.value: "",
    WindowStatus.TRUNCATED.value: "truncated",
}


def measure_windows(
    output: NetworkOutput,
    centres_xy: np.ndarray,
    model: GradingModel | None = None,
    categories: np.ndarray | None = None,
    overrules: Sequence[Overrule] = (),
) -> pd.DataFrame:
    """Return a row of `WINDOW_COLUMNS` and `OVERRULE_COLUMNS` for each centre.

    A density is given where its interval is narrow enough, whatever the category, so neither a
    site's `model` nor another grader's `categories` changes it. A person's `overrules` do; they
    leave `category` and `cause` as the model gave them.
    """
    centres_xy = np.reshape(centres_xy, (-1, 2))
    window_px = output.scale.window_px
    area_px = window_sums(output.covered, centres_xy, window_px)
    truncated = area_px < (1 - MOST_TRUNCATED_SHARE) * window_px**2
    grades = _grades(output, centres_xy, truncated, model or shipped_model(), categories)
    rulings = Rulings(truncated.shape)
    for overrule in overrules:
        rulings.add(overrule, overrule.applies_to(centres_xy, window_px))

    cells = output.nearest_cells(*centres_xy.T)
    countable = output.countable[cells]
    measured = rulings.allow_density(countable) & ~truncated
    counts = np.where(measured, count_cones(output.cones_xy, centres_xy, window_px), np.nan)
    errors = _mean_errors(output, centres_xy) * (area_px / output.cell_step_xy.prod())[:, None]
    errors[rulings.checked & ~countable] = 0  # A person has settled what the network doubted.
    has_cause = ~truncated & (~countable | (grades["category"] == Category.UNRESOLVED))
    windows = pd.DataFrame(
        {
            "x_px": centres_xy[:, 0],
            "y_px": centres_xy[:, 1],
            **grades,
            "cause": _CAUSE_OF_CODE[output.cause_codes[cells] * has_cause],
            **density_columns(counts, count_sd(counts, *errors.T), area_px, output.scale),
            "overruled_category": np.where(rulings.category, rulings.category, np.nan),
            "overruled_cause": _CAUSE_OF_CODE[rulings.cause_code],
        }
    )
    return with_status(windows)[[*WINDOW_COLUMNS, *OVERRULE_COLUMNS]]


def with_status(windows: pd.DataFrame) -> pd.DataFrame:
    """Return the table with its `status` and `missing_reason` filled in."""
    status = window_status(windows)
    return windows.assign(status=status, missing_reason=status.map(_MISSING_REASONS))


def count_cones(cones_xy: np.ndarray, centres_xy: np.ndarray, window_px: int) -> np.ndarray:
    boxes_xy = window_corners(centres_xy, window_px) + (window_px - 1) / 2
    return cKDTree(cones_xy, 64, compact_nodes=False, balanced_tree=False).query_ball_point(
        boxes_xy, window_px / 2, p=np.inf, return_length=True
    )


def counted_cones(cones_xy: np.ndarray, windows: pd.DataFrame, window_px: int) -> pd.DataFrame:
    """List every mark. Only those in a window with a density are `measurable` as cones."""
    counted_xy = windows.loc[windows["cone_count"].notna(), ["x_px", "y_px"]].to_numpy(float)
    distance_px, _ = cKDTree(counted_xy).query(
        cones_xy, p=np.inf, distance_upper_bound=window_px / 2
    )
    x, y = cones_xy.T
    return pd.DataFrame({"x_px": x, "y_px": y, "measurable": np.isfinite(distance_px)})


def window_features(output: NetworkOutput, centres_xy: np.ndarray) -> np.ndarray:
    """Return what the CNN's last layer sees, (n, k): four visibility logits, worst first, then the
    hidden features of the worst quadrant and their mean over all four."""
    offsets_xy = _QUADRANT_OFFSETS * output.scale.window_px
    quadrants = output.evidence_at(np.reshape(centres_xy, (-1, 1, 2)) + offsets_xy)
    quadrants = np.take_along_axis(quadrants, quadrants[..., :1].argsort(axis=1), axis=1)
    return np.hstack([quadrants[..., 0], quadrants[:, 0, 1:], quadrants[..., 1:].mean(axis=1)])


def _grades(
    output: NetworkOutput,
    centres_xy: np.ndarray,
    truncated: np.ndarray,
    model: GradingModel,
    categories: np.ndarray | None,
) -> dict[str, np.ndarray]:
    probability = np.full(len(centres_xy), np.nan)
    if categories is None and output.earlier_grades is not None:
        _, nearest = cKDTree(output.earlier_grades[["x_px", "y_px"]]).query(centres_xy)
        earlier = output.earlier_grades["category"].to_numpy()[nearest]
        categories = np.where(truncated, Category.TRUNCATED, np.maximum(earlier, 2))
    elif categories is None:
        features = window_features(output, centres_xy)
        probability[~truncated] = model.probability(features[~truncated])
        categories = model.categories(features, truncated)
    from_deciding = abs(logit(probability) - logit(model.least_probability))
    review = from_deciding < np.log(_REVIEW_ODDS_FACTOR)
    return {"category": categories, "probability": probability, "review": review}


def _mean_errors(output: NetworkOutput, centres_xy: np.ndarray) -> np.ndarray:
    """Return both errors of each window's mean cell, (n, 2)."""
    steps = (np.arange(_ERROR_SAMPLES_A_SIDE) + 0.5) / _ERROR_SAMPLES_A_SIDE - 0.5
    row, column = output.nearest_cells(*(centres_xy.T[..., None] + steps * output.scale.window_px))
    return output.errors[row[:, :, None], column[:, None]].mean(axis=(1, 2), dtype=float)
