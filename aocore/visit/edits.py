"""A clinician's corrections to one image, and the image as it is measured after them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd

from aocore.geometry import window_corners
from aocore.quality.areas import status_map
from aocore.quality.model import GradingModel
from aocore.quality.overrules import Overrule
from aocore.quality.status import WindowStatus
from aocore.quality.survey import NetworkOutput
from aocore.quality.windows import measure_windows
from aocore.visit.shapes import Shape, as_one_path

# Marks closer than this are one cone; the closest cones that the camera resolves are 5.5 µm apart.
_SAME_CONE_SENSOR_PX = 1.6


class Action(StrEnum):
    ADD_CONE = "added a cone"
    REMOVE_CONE = "removed a cone"
    GRADE = "overruled the grade"
    CAUSE = "overruled the cause"
    CHECK = "checked the marks"


@dataclass(frozen=True)
class Edit:
    """An edit of the cone at a point, or of the area `shape`. Both are in the image's pixels."""

    action: Action
    x_px: float
    y_px: float
    shape: Shape | None = None
    category: int | None = None
    cause: WindowStatus | None = None


@dataclass(frozen=True, eq=False)
class EditedImage:
    """What the network `found` in an image, and a person's edits of it, oldest first."""

    found: NetworkOutput
    edits: Sequence[Edit] = ()

    @cached_property
    def output(self) -> NetworkOutput:
        """The network's output with the edited cones."""
        cones_xy = edited_cones(self.found.cones_xy, self.edits, self.found.scale.px_per_sensor_px)
        return self.found if cones_xy is self.found.cones_xy else self.found.with_cones(cones_xy)

    @cached_property
    def overrules(self) -> list[Overrule]:
        return [
            Overrule(as_one_path(e.shape), e.category, e.cause, checked=e.action is Action.CHECK)
            for e in self.edits
            if e.shape is not None
        ]

    @cached_property
    def statuses(self) -> np.ndarray:
        """Each pixel's `WindowStatus.code`."""
        return status_map(self.found, self.overrules)

    def status_at(self, points_xy: np.ndarray) -> np.ndarray:
        """Return the status code of the pixel nearest each point."""
        last_xy = np.array(self.statuses.shape[::-1]) - 1
        column, row = np.clip(np.floor(points_xy + 0.5), 0, last_xy).astype(np.intp).T
        return self.statuses[row, column]

    def marks(self, with_uncounted: bool = False) -> np.ndarray:
        """Return the cones that count or, for a person who is checking them, every mark."""
        cones_xy = self.output.cones_xy
        return cones_xy[with_uncounted | (self.status_at(cones_xy) == WindowStatus.MEASURED.code)]

    def windows(self, centres_xy: np.ndarray, model: GradingModel | None) -> pd.DataFrame:
        """Return `measure_windows` after the edits, with each window's box."""
        return self._windows(tuple(centres_xy.ravel().tolist()), model).copy()

    @cached_property
    def _windows(self) -> Callable[[tuple[float, ...], GradingModel | None], pd.DataFrame]:
        """An edit has all of a visit's windows measured again, though it changes only one tile."""
        return lru_cache(2)(partial(_measure_edited, self.output, self.edits, self.overrules))


def _measure_edited(
    output: NetworkOutput,
    edits: Sequence[Edit],
    overrules: Sequence[Overrule],
    centres: tuple[float, ...],
    model: GradingModel | None,
) -> pd.DataFrame:
    centres_xy = np.reshape(centres, (-1, 2))
    size_px = output.scale.window_px
    corners = window_corners(centres_xy, size_px)
    cones_edited = np.zeros(len(corners), bool)
    for edit in edits:
        if edit.shape is None:
            apart_px = np.abs(corners + (size_px - 1) / 2 - (edit.x_px, edit.y_px))
            cones_edited |= (apart_px <= size_px / 2).all(axis=1)
    return measure_windows(output, centres_xy, model, overrules=overrules).assign(
        left_px=corners[:, 0], top_px=corners[:, 1], size_px=size_px, cones_edited=cones_edited
    )


def cone_at(cones_xy: np.ndarray, point_xy: Sequence[float], px_per_sensor_px: float) -> int | None:
    """Return the number of the mark at a point, if there is one."""
    distances_px = np.hypot(*(cones_xy - point_xy).T)
    is_near = (distances_px <= _SAME_CONE_SENSOR_PX * px_per_sensor_px).any()
    return int(distances_px.argmin()) if is_near else None


def edited_cones(
    cones_xy: np.ndarray, edits: Sequence[Edit], px_per_sensor_px: float
) -> np.ndarray:
    """Apply cone edits by place, so that they hold after a new analysis has moved the marks."""
    for edit in edits:
        if edit.action in (Action.ADD_CONE, Action.REMOVE_CONE):
            point_xy = (edit.x_px, edit.y_px)
            there = cone_at(cones_xy, point_xy, px_per_sensor_px)
            if edit.action is Action.ADD_CONE and there is None:
                cones_xy = np.vstack([cones_xy, point_xy])
            elif edit.action is Action.REMOVE_CONE and there is not None:
                cones_xy = np.delete(cones_xy, there, axis=0)
    return cones_xy
