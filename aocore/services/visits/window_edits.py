"""A clinician's corrections to grades, causes and cones. Each is saved under their name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import shapely

from aocore.errors import InputError
from aocore.quality.categories import Category
from aocore.quality.status import CAUSES, WindowStatus
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.visits.edited_images import image_with_edits
from aocore.services.visits.saving import revise_visit
from aocore.services.visits.visit_state import UNDO, VisitState
from aocore.store.tables import Image, utc_now
from aocore.store.visit_tables import WindowEdit
from aocore.visit.edits import Action, cone_at
from aocore.visit.shapes import Shape, centre_of_area, joined

# An edit that only touches an area's edge is its neighbour's.
_LEAST_SHARED_PX = 100
_PLACE_COLUMNS = ("image_id", "x_px", "y_px", "size_px", "shape")
_MOVED = "That image has been moved or erased. Reload the page."


class AlreadyUndoneError(InputError):
    """The edit that was to be undone no longer stands."""


@dataclass(frozen=True)
class EditArea:
    """An area by its pixels in each image that shows it, which no later change moves.

    `place` names it in the audit trail, so it must hold nothing that a person typed.
    """

    visit_id: int | None
    shapes: Mapping[int, Shape]
    place: str

    @classmethod
    def in_montage(cls, state: VisitState, shape: Shape, place: str) -> Self:
        shapes = {
            image_id: shapely.transform(shape, tile.to_image)
            for image_id, tile in state.tiles.items()
            if shape.intersects(shapely.Polygon(tile.outline))
        }
        return cls(state.visit.id, shapes, place)

    def on_image(self, image_id: int) -> Self:
        return replace(self, shapes={image_id: self.shapes[image_id]})

    def holds(self, edit: WindowEdit) -> bool:
        if (shape := self.shapes.get(edit.image_id)) is None:
            return False
        if edit.shape is not None:
            return joined([shape & edit.shape]).area > min(_LEAST_SHARED_PX, edit.shape.area / 2)
        return bool(shapely.intersects_xy(shape, edit.x_px, edit.y_px))


@runs(Permission.EDIT_VISIT)
def overrule_grade(actor: Actor, area: EditArea, category: int) -> None:
    """Give an area a person's grade. A 1 or a 2 withholds its density."""
    if category not in list(Category):
        raise InputError("A grade is 1, 2 or 3.")
    _save_area(actor, area, Action.GRADE, f"category {int(category)}", category=int(category))


@runs(Permission.EDIT_VISIT)
def overrule_cause(actor: Actor, area: EditArea, cause: WindowStatus) -> None:
    """Say why there is no density, wherever in an area there is none."""
    if cause not in CAUSES:
        raise InputError(f"A cause is one of: {', '.join(CAUSES)}.")
    _save_area(actor, area, Action.CAUSE, f"cause {cause}", cause=str(cause))


@runs(Permission.EDIT_VISIT)
def vouch_for_marks(actor: Actor, area: EditArea) -> None:
    """Count an area that the model finds too unclear, since a person has checked every mark."""
    _save_area(actor, area, Action.CHECK, "")


@runs(Permission.EDIT_VISIT)
def toggle_cone(actor: Actor, area: EditArea, image_id: int, point_xy: tuple[float, float]) -> None:
    """Remove the mark at a point of an image, or if there is none add one."""
    output = image_with_edits(actor, image_id).output
    there = cone_at(output.cones_xy, point_xy, output.scale.px_per_sensor_px)
    x_px, y_px = point_xy if there is None else output.cones_xy[there].tolist()
    column, row = np.rint([x_px, y_px])
    rows, columns = output.covered.shape
    on_image = 0 <= column < columns and 0 <= row < rows and output.covered[int(row), int(column)]
    if not (on_image and shapely.intersects_xy(area.shapes.get(image_id), x_px, y_px)):
        raise InputError("That lies outside the region. Click a cone inside its outline.")
    action = Action.ADD_CONE if there is None else Action.REMOVE_CONE
    edit = {"image_id": image_id, "x_px": x_px, "y_px": y_px}
    _save(actor, area, action, [edit], f"at {x_px:.0f}, {y_px:.0f}")


@runs(Permission.EDIT_VISIT)
def undo_edit(actor: Actor, visit_id: int, edit_id: int, place: str = "") -> None:
    """Undo an edit, with the rows that the same action saved for other images."""

    def undo(state: VisitState) -> VisitState:
        last = next((edit for edit in state.standing_edits if edit.id == edit_id), None)
        if last is None:
            raise AlreadyUndoneError("That edit has already been undone.")
        common = {"action": UNDO, "author": actor.name, "at": utc_now()}
        rows = [
            WindowEdit(undoes_id=edit.id, **common, **{n: getattr(edit, n) for n in _PLACE_COLUMNS})
            for edit in state.standing_edits
            if (edit.at, edit.author, edit.action) == (last.at, last.author, last.action)
        ]
        return replace(state, edit_log=(*state.edit_log, *rows))

    revise_visit(actor, visit_id, undo, UNDO, about=f"{place}: edit {edit_id}".lstrip(": "))


def _save_area(actor: Actor, area: EditArea, action: Action, said: str, **columns: object) -> None:
    edits = []
    for image_id, shape in area.shapes.items():
        x_px, y_px = centre_of_area(shape).tolist()
        edits.append({"image_id": image_id, "x_px": x_px, "y_px": y_px, "shape": shape, **columns})
    if not edits:
        raise InputError("No image shows that area.")
    _save(actor, area, action, edits, said)


def _save(
    actor: Actor, area: EditArea, action: Action, edits: list[dict[str, Any]], said: str
) -> None:
    image_ids = [edit["image_id"] for edit in edits]

    common = {"action": action, "author": actor.name, "at": utc_now()}
    rows = [WindowEdit(**common, **edit) for edit in edits]

    def add(state: VisitState) -> VisitState:
        if not state.images.keys() >= set(image_ids):
            raise InputError(_MOVED)
        return replace(state, edit_log=(*state.edit_log, *rows))

    images = ", ".join(f"image {image_id}" for image_id in image_ids)
    about = f"{images}, {area.place}: {said}".rstrip(": ")
    if area.visit_id is not None:
        revise_visit(actor, area.visit_id, add, action, about=about)
        return
    with actor.store.write() as db:  # An image that is in no visit has no results to follow.
        if any((image := db.get(Image, n)) is None or image.visit_id for n in image_ids):
            raise InputError(_MOVED)
        db.add_all(rows)
        actor.record(action, about)
