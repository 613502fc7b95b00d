"""A clinician's corrections to one window. Each is saved at once, under their name."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from aocore.errors import InputError
from aocore.quality.categories import Category
from aocore.quality.survey import NetworkOutput
from aocore.services.analyse.analyses import load_survey
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.visits.protocol_windows import revise_visit
from aocore.services.visits.visit_state import UNDO, VisitState
from aocore.store.visit_tables import WindowEdit
from aocore.visit.edits import SAME_CONE_UM, Action, edited_cones, nearest_cone


@dataclass(frozen=True)
class Box:
    """A window by its pixels, which no later move of the fovea changes."""

    visit_id: int
    image_id: int
    left_px: int
    top_px: int
    size_px: int

    @classmethod
    def of(cls, window: pd.Series) -> Self:
        return cls(*(int(window[field.name]) for field in fields(cls)))

    @property
    def centre_xy(self) -> np.ndarray:
        return np.array([self.left_px, self.top_px]) + (self.size_px - 1) / 2

    def holds(self, points_xy: np.ndarray) -> np.ndarray:
        return (np.abs(points_xy - self.centre_xy) <= self.size_px / 2).all(axis=-1)

    def owns(self, edit: WindowEdit) -> bool:
        """A cone belongs to every window that holds it, and a grade to the one it was given to."""
        reach_px = self.size_px / (2 if edit.size_px is None else 10)
        apart_px = np.abs(self.centre_xy - (edit.x_px, edit.y_px)).max()
        return edit.image_id == self.image_id and apart_px <= reach_px


@runs(Permission.VIEW_RESULTS)
def edited_survey(actor: Actor, state: VisitState, image_id: int) -> NetworkOutput:
    network_output = load_survey(actor, image_id)
    cones_xy = edited_cones(
        network_output.cones_xy, state.edits_of(image_id), network_output.scale.um_per_px
    )
    return replace(network_output, cones_xy=cones_xy)


@runs(Permission.EDIT_VISIT)
def overrule_grade(actor: Actor, box: Box, category: int) -> None:
    if category not in list(Category):
        raise InputError("A grade is 1, 2 or 3.")
    _save(actor, box, Action.GRADE, box.centre_xy, size_px=box.size_px, category=int(category))


@runs(Permission.EDIT_VISIT)
def vouch_for_marks(actor: Actor, box: Box) -> None:
    """Count a window that the model finds too unclear, since a person has checked every mark."""
    _save(actor, box, Action.CHECK, box.centre_xy, size_px=box.size_px)


@runs(Permission.EDIT_VISIT)
def toggle_cone(actor: Actor, state: VisitState, box: Box, point_xy: tuple[float, float]) -> None:
    """Remove the mark at a point, or if there is none add one."""
    network_output = edited_survey(actor, state, box.image_id)
    there = nearest_cone(
        network_output.cones_xy, point_xy, SAME_CONE_UM / network_output.scale.um_per_px
    )
    cone_xy = np.array(point_xy) if there is None else network_output.cones_xy[there]
    column, row = np.rint(cone_xy)
    rows, columns = network_output.covered.shape
    on_image = (
        0 <= column < columns and 0 <= row < rows and network_output.covered[int(row), int(column)]
    )
    if not (on_image and box.holds(cone_xy)):
        raise InputError("That lies outside the window. Click a cone inside the box.")
    _save(actor, box, Action.ADD_CONE if there is None else Action.REMOVE_CONE, cone_xy)


@runs(Permission.EDIT_VISIT)
def undo_edit(actor: Actor, box: Box) -> None:
    """Undo the last edit of this window that still stands."""

    def undo(state: VisitState) -> VisitState:
        last = next(filter(box.owns, reversed(state.standing_edits)), None)
        if last is None:
            raise InputError("This window has no edit to undo.")
        place = {name: getattr(last, name) for name in ("image_id", "x_px", "y_px", "size_px")}
        row = WindowEdit(action=UNDO, undoes_id=last.id, author=actor.name, **place)
        return replace(state, edit_log=(*state.edit_log, row))

    revise_visit(actor, box.visit_id, undo, UNDO)


def _save(actor: Actor, box: Box, action: Action, point_xy: np.ndarray, **details: int) -> None:
    def add(state: VisitState) -> VisitState:
        if box.image_id not in state.images:
            raise InputError("That image is no longer part of this visit.")
        x_px, y_px = map(float, point_xy)
        row = WindowEdit(
            image_id=box.image_id, action=action, x_px=x_px, y_px=y_px, author=actor.name, **details
        )
        return replace(state, edit_log=(*state.edit_log, row))

    revise_visit(actor, box.visit_id, add, action)
