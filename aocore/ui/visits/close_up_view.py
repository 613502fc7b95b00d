"""A region on one image's own pixels, where a clinician overrules the model and edits cones."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
import streamlit as st

from aocore import palette
from aocore.geometry import ScaleSource
from aocore.quality.categories import Category
from aocore.quality.status import CAUSES, WindowStatus, window_status
from aocore.services.auth.access import Actor
from aocore.services.visits import window_edits
from aocore.services.visits.edited_images import edited_image
from aocore.services.visits.visit_state import VisitState
from aocore.services.visits.visit_summaries import tile_pixels
from aocore.services.visits.window_edits import EditArea
from aocore.store.visit_tables import WindowEdit
from aocore.ui.common.callbacks import toasting_errors
from aocore.ui.common.text import escape
from aocore.ui.common.viewer import Outline, Pane, ViewerImage, viewer
from aocore.ui.common.viewer.tiles import grey_range_of
from aocore.ui.common.widgets import showing_errors
from aocore.ui.visits.map_layers import cause_layer, cones_layer
from aocore.ui.visits.montage_view import focus_on
from aocore.ui.visits.shown_regions import ShownRegion
from aocore.visit.regions import RegionKind
from aocore.visit.retina_map import NO_IMAGE, RetinaMap
from aocore.visit.shapes import Shape, joined, pixel_box
from aocore.visit.summary import VisitSummary

_WHOLE_REGION, _DRAWN_PART = "The whole region", "The part that I drew"
_WINDOW_NAMES = {
    "Mid": "middle",
    "TL": "top left",
    "TR": "top right",
    "BL": "bottom left",
    "BR": "bottom right",
}
_GRADES = {
    Category.UNRESOLVED: "cones are not visible throughout",
    Category.TRUNCATED: "the picture is cut off",
    Category.RESOLVED: "cones are visible throughout",
}
_CHECKED = "I have checked every mark: count them"


@dataclass(frozen=True, eq=False)
class EditTarget:
    """The region in one image, and the `part` of it that the next correction applies to."""

    region: EditArea
    part: EditArea
    image_id: int
    edits_cones: bool


def show_corrections(
    actor: Actor, state: VisitState, summary: VisitSummary, region: ShownRegion, may_edit: bool
) -> EditTarget | None:
    """Show the controls, and return what the picture should show; None if no image has it."""
    windows = _windows_of(summary, region)
    area, image_ids = _area_of(state, summary, region, windows)
    if not image_ids:
        st.info("No image shows this region.")
        return None
    key = f"{state.visit.id} {region.token}"
    with st.container(horizontal=True):
        image_id = image_ids[0]
        if len(image_ids) > 1:
            labels = {n: state.images[n].image.label for n in image_ids}
            image_id = st.selectbox("Image", image_ids, 0, labels.__getitem__, key=f"image {key}")
        parts = _parts_of(state, area, image_id, windows, key)
        part = parts[st.selectbox("Applies to", list(parts))] if may_edit else area
    edits_cones = False
    if may_edit:
        edits_cones = st.toggle("Edit cones: click a mark to remove it, or a cone to add one")
        _offer_overruling(actor, part, image_id)
    _show_log(actor, state, area, may_edit)
    if len(windows):
        with st.expander("Sampson's windows here"):
            st.table(_window_table(windows, summary), border="horizontal")
    return EditTarget(area, part, image_id, edits_cones)


def show_close_up(
    actor: Actor, state: VisitState, close_up: EditTarget, key: str, restored: bool, may_edit: bool
) -> None:
    image_id, source = close_up.image_id, state.images[close_up.image_id]
    image, shape = edited_image(actor, state, image_id), close_up.region.shapes[image_id]
    on_image = joined([shape & pixel_box(0, 0, *source.shape[::-1])]) or shape
    pixels = tile_pixels(actor, state, image_id, restored)
    left, top, right, bottom = np.clip(on_image.buffer(60).bounds, 0, None).astype(int)
    near = pixels[top:bottom, left:right]
    picture = ViewerImage.of(
        pixels,
        source.scale.um_per_px,
        key=f"{source.analysis.results_file} {restored}",
        grey_range=grey_range_of(near if np.isfinite(near).any() else pixels),
    )
    outlines = [Outline(shape, colour=palette.REGION_COLOUR)]
    if close_up.part is not close_up.region and image_id in close_up.part.shapes:
        outlines.append(Outline(close_up.part.shapes[image_id], colour=palette.CHOSEN_COLOUR))
    marks_xy = image.marks(with_uncounted=close_up.edits_cones)
    pane = Pane(
        picture,
        source.image.label,
        [
            cause_layer(RetinaMap.of_image(image)),
            cones_layer(marks_xy[shapely.contains_xy(shape, marks_xy)], close_up.edits_cones),
        ],
        outlines=outlines,
        px_per_deg=source.scale.px_per_deg,
        scale_is_assumed=source.scale.source is ScaleSource.ASSUMED,
        is_simulated=state.is_simulated,
    )

    def choose_part(drawn: Shape) -> None:
        st.session_state[f"part {key}"] = (image_id, joined([drawn & shape]))
        st.rerun()

    click = viewer(
        [pane],
        key="close-up",
        height=440,
        grows=True,
        show=("Cause", "Cones"),
        focus=focus_on(on_image, margin=1.5),
        on_draw=choose_part if may_edit else None,
    )
    if click and close_up.edits_cones:
        with showing_errors():
            window_edits.toggle_cone(actor, close_up.region, image_id, (click.x, click.y))
            st.rerun()


def _windows_of(summary: VisitSummary, region: ShownRegion) -> pd.DataFrame:
    """Return a locus's windows, or all the cropped ones for the region that pools them."""
    windows = summary.windows.dropna(subset="image_id")
    if region.kind is RegionKind.WHOLE and region.shape is None:
        return windows
    return windows[windows["locus"] == region.token]


def _area_of(
    state: VisitState, summary: VisitSummary, region: ShownRegion, windows: pd.DataFrame
) -> tuple[EditArea, list[int]]:
    """Return a region in its images, and those that it is counted on, the largest share first."""
    if region.shape is None:
        shapes = {int(w["image_id"]): _window_shape(w) for _, w in windows.iterrows()}
        return EditArea(state.visit.id, shapes, region.audit_name), list(shapes)
    area = EditArea.in_montage(state, region.shape, region.audit_name)
    if summary.retina is None:
        return area, list(area.shapes)
    owners = pd.Series(summary.retina.image_ids[summary.retina.cells_in(region.shape)])
    counted_on = [n for n in owners.value_counts().index if n != NO_IMAGE and n in area.shapes]
    return area, counted_on or list(area.shapes)


def _parts_of(
    state: VisitState, area: EditArea, image_id: int, windows: pd.DataFrame, key: str
) -> dict[str, EditArea]:
    def part_of(on_image: int, shape: Shape, place: str) -> EditArea:
        if on_image not in state.tiles:
            return EditArea(state.visit.id, {on_image: shape}, place)
        in_montage = shapely.transform(shape, state.tiles[on_image].to_frame)
        return EditArea.in_montage(state, in_montage, place)

    is_cropped = image_id not in state.tiles
    parts = {_WHOLE_REGION: area}
    if is_cropped:
        parts = {"This window": area.on_image(image_id)}
    drawn_on, drawn = st.session_state.get(f"part {key}", (None, None))
    if drawn and drawn_on == image_id:
        parts = {_DRAWN_PART: part_of(image_id, drawn, f"part of {area.place}")} | parts
    for _, window in windows.dropna(subset="position").iterrows():
        place = f"{area.place} {window['position']}"
        name = f"The {_WINDOW_NAMES[window['position']]} window"
        parts[name] = part_of(int(window["image_id"]), _window_shape(window), place)
    return parts


def _window_shape(window: pd.Series) -> Shape:
    return pixel_box(*window[["left_px", "top_px", "size_px", "size_px"]])


def _offer_overruling(actor: Actor, part: EditArea, image_id: int) -> None:
    @toasting_errors()
    def overrule() -> None:
        choice, st.session_state["overruling"] = st.session_state["overruling"], None
        if choice == _CHECKED:
            window_edits.vouch_for_marks(actor, part.on_image(image_id))
        elif choice in CAUSES:
            window_edits.overrule_cause(actor, part, WindowStatus(choice))
        elif choice is not None:
            window_edits.overrule_grade(actor, part, int(choice))

    options = {
        str(category.value): f"{text.capitalize()} (category {category.value})"
        + ("" if category is Category.RESOLVED else ": give no density")
        for category, text in _GRADES.items()
    }
    options |= {
        cause.value: f"The reason for no density is: {cause.label.lower()}" for cause in CAUSES
    }
    if image_id in part.shapes:
        options[_CHECKED] = _CHECKED
    st.selectbox(
        "Overrule the model",
        list(options),
        None,
        options.__getitem__,
        key="overruling",
        on_change=overrule,
        placeholder="Say what you see. It is saved at once",
        help="A new reason changes only what has no density. To take a density away, first say "
        "that cones are not visible.",
    )


def _describe_edit(edit: WindowEdit) -> str:
    if edit.category:
        return f"said: {_GRADES[Category(edit.category)]}"
    if edit.cause:
        return f"gave the reason: {WindowStatus(edit.cause).label.lower()}"
    return edit.action


def _show_log(actor: Actor, state: VisitState, area: EditArea, may_edit: bool) -> None:
    # One action saves a row for each image that shows the area.
    log = {(e.at, e.action): e for e in reversed(state.standing_edits) if area.holds(e)}
    if not log:
        return
    with st.container(horizontal=True):
        if may_edit:
            last_id = next(iter(log.values())).id
            arguments = (actor, state.visit.id, last_id, area.place)
            st.button("Undo", key=f"undo {last_id}", on_click=_undo, args=arguments)
        with st.container(height=64, border=False):
            lines = (
                f"{edit.at:%Y-%m-%d %H:%M} UTC · {escape(edit.author)} {_describe_edit(edit)}"
                for edit in log.values()
            )
            st.caption("  \n".join(lines))


@toasting_errors()
def _undo(actor: Actor, visit_id: int, edit_id: int, place: str) -> None:
    with suppress(window_edits.AlreadyUndoneError):  # The second of a double click.
        window_edits.undo_edit(actor, visit_id, edit_id, place)


def _window_table(windows: pd.DataFrame, summary: VisitSummary) -> pd.DataFrame:
    grades = windows["overruled_category"].fillna(windows["category"])
    edited = windows["overruled_category"].notna() | (windows["cones_edited"] == 1)
    densities = windows[summary.unit.column].map("{:,.0f}".format, "ignore").astype(object)
    images = "Image " + windows["image_id"].astype(int).astype(str)
    table = {
        "Category": grades.map(lambda n: f"{n:.0f}: {_GRADES[Category(int(n))]}")
        + np.where(edited, " (edited)", ""),
        summary.unit.label: densities.fillna(
            window_status(windows).map(lambda status: WindowStatus(status).label.lower())
        ),
    }
    return pd.DataFrame(table).set_axis(
        windows["position"].map(_WINDOW_NAMES).fillna(images).tolist()
    )
