"""A clinician's corrections to one image's grades and cones, and the windows that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd

from aocore.geometry import window_corners
from aocore.quality.categories import Category
from aocore.quality.model import GradingModel
from aocore.quality.survey import NetworkOutput
from aocore.quality.windows import DENSITY_COLUMNS, Missing, measure_windows

# Marks closer than this are one cone; the closest cones that the camera resolves are 5.5 µm apart.
SAME_CONE_UM = 2.5
# A corrected axial length shifts a window by a pixel or two. It is still the window that was seen.
_SAME_WINDOW_SHARE = 0.85


class Action(StrEnum):
    ADD_CONE = "added a cone"
    REMOVE_CONE = "removed a cone"
    GRADE = "overruled the grade"
    CHECK = "checked the marks"


@dataclass(frozen=True)
class Edit:
    """At a cone, or at the centre of a window of `size_px`."""

    action: Action
    x_px: float
    y_px: float
    size_px: int | None = None
    category: int | None = None


def nearest_cone(cones_xy: np.ndarray, point_xy: Sequence[float], within_px: float) -> int | None:
    distances = np.hypot(*(cones_xy - point_xy).T)
    return int(distances.argmin()) if (distances <= within_px).any() else None


def edited_cones(cones_xy: np.ndarray, edits: Sequence[Edit], um_per_px: float) -> np.ndarray:
    """Edits go by place, so they still apply after a new analysis has moved the marks a little."""
    for edit in edits:
        point_xy = (edit.x_px, edit.y_px)
        if edit.action in (Action.ADD_CONE, Action.REMOVE_CONE):
            there = nearest_cone(cones_xy, point_xy, SAME_CONE_UM / um_per_px)
            if edit.action is Action.ADD_CONE and there is None:
                cones_xy = np.vstack([cones_xy, point_xy])
            elif edit.action is Action.REMOVE_CONE and there is not None:
                cones_xy = np.delete(cones_xy, there, axis=0)
    return cones_xy


def measure_edited(
    network_output: NetworkOutput,
    edits: Sequence[Edit],
    centres_xy: np.ndarray,
    model: GradingModel | None,
) -> pd.DataFrame:
    """`measure_windows`, with each window's box, and densities that follow the edits.

    The category stays the model's; `overruled_category` holds the clinician's.
    """
    size_px = network_output.scale.window_px
    corners = window_corners(centres_xy, size_px)
    overruled = np.full(len(corners), np.nan)
    checked, cones_edited = np.zeros((2, len(corners)), bool)
    for edit in edits:
        apart = np.abs(corners + (size_px - 1) / 2 - (edit.x_px, edit.y_px))
        if edit.size_px is None:
            cones_edited |= (apart <= size_px / 2).all(axis=1)
            continue
        shared = np.clip((size_px + edit.size_px) / 2 - apart, 0, min(size_px, edit.size_px))
        same = shared.prod(axis=1) >= _SAME_WINDOW_SHARE * max(size_px, edit.size_px) ** 2
        if edit.action is Action.GRADE:
            overruled[same] = edit.category
        else:
            checked |= same

    windows = measure_windows(network_output, centres_xy, model)
    if edits:
        cones_xy = edited_cones(network_output.cones_xy, edits, network_output.scale.um_per_px)
        categories = np.where(np.isnan(overruled), windows["category"], overruled).astype(int)
        corrected = measure_windows(
            replace(network_output, cones_xy=cones_xy),
            centres_xy,
            model,
            categories,
            checked=checked,
        )
        following = [*DENSITY_COLUMNS, "missing_reason"]
        windows[following] = corrected[following]
        windows.loc[categories == Category.TRUNCATED, "missing_reason"] = Missing.TRUNCATED.value
    return windows.assign(
        left_px=corners[:, 0],
        top_px=corners[:, 1],
        size_px=size_px,
        overruled_category=np.where(overruled == windows["category"], np.nan, overruled),
        cones_edited=cones_edited,
    )
