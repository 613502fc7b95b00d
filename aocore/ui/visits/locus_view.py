"""One locus's windows, enlarged, where a clinician overrules grades and edits cones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from aocore import palette
from aocore.quality.categories import Category, Cause
from aocore.quality.details import window_details
from aocore.quality.windows import Missing
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor, Permission
from aocore.services.visits import window_edits
from aocore.services.visits.protocol_windows import stored_windows
from aocore.services.visits.visit_state import VisitState, visit_state
from aocore.services.visits.visit_summaries import tile_pixels
from aocore.services.visits.window_edits import Box
from aocore.ui.common import layers
from aocore.ui.common.text import escape
from aocore.ui.common.viewer import Pane, ViewerImage, viewer
from aocore.ui.common.viewer.tiles import grey_range_of
from aocore.ui.visits.montage_view import WHITE, marker_at
from aocore.visit.findings import DensityUnit, WindowStatus, looks, why_missing
from aocore.visit.protocol import LOCUS_BY_NAME

NO_LOCUS = "unplaced"
_MOST_BUTTONS = 8


def open_locus(name: str) -> None:
    st.query_params["locus"] = name


def _close_locus() -> None:
    st.query_params.pop("locus", None)


def show_open_locus(actor: Actor, visit_id: int, unit: DensityUnit) -> None:
    """The locus that the address names, so that a reload comes back to it."""
    name = st.query_params.get("locus")
    if name in LOCUS_BY_NAME or name == NO_LOCUS:
        title = LOCUS_BY_NAME[name].label if name in LOCUS_BY_NAME else "Windows without a locus"
        dialog = st.dialog(title, width="large", on_dismiss=_close_locus)
        dialog(_locus)(actor, visit_id, name, unit)


def _locus(actor: Actor, visit_id: int, name: str, unit: DensityUnit) -> None:
    state, windows = visit_state(actor, visit_id), stored_windows(actor, visit_id)
    windows = windows[(windows["locus"].fillna(NO_LOCUS) == name) & windows["image_id"].notna()]
    if windows.empty or not state.is_current:
        st.info("No tile covers this locus." if state.is_current else "It is being measured again.")
        return
    windows = windows.assign(
        look=looks(windows), why=why_missing(windows), density=windows[unit.column]
    )
    names = windows["position"].fillna("Image " + windows["image_id"].astype(int).astype(str))
    windows = windows.set_axis(names.tolist())
    picture, panel = st.columns([5, 4], gap="medium")
    with panel:
        key = f"window {visit_id} {name}"
        if len(windows) > _MOST_BUTTONS:
            chosen = st.selectbox("Window", windows.index, key=key)
        else:
            options = {"default": windows.index[0], "required": True, "key": key}
            chosen = st.segmented_control("Window", windows.index, **options)
            _window_table(windows, unit)
        window = windows.loc[chosen]
        box = Box.of(window)
        _describe(state, window, box)
        editing = _controls(actor, state, window, box)
    with picture:
        _window_viewer(actor, state, windows, chosen, editing)
        if pd.notna(window["cone_count"]) and st.toggle("All cone metrics"):
            x_px, y_px = box.centre_xy
            network_output = window_edits.edited_survey(actor, state, box.image_id)
            row = pd.Series({**window, "x_px": x_px, "y_px": y_px})
            details = window_details(load_original(actor, box.image_id), network_output, row)
            st.dataframe(details.round(2), hide_index=True)


def _window_table(windows: pd.DataFrame, unit: DensityUnit) -> None:
    def result(window: pd.Series) -> str:
        if pd.isna(window["density"]):
            return window["why"]
        return f"{window['density']:,.0f} ({window['cone_count']:.0f} cones)"

    grades = windows["overruled_category"].fillna(windows["category"]).astype(int).astype(str)
    edited = windows["overruled_category"].notna() | windows["cones_edited"].astype(bool)
    table = {
        "Grade": grades + np.where(edited, ", edited", ""),
        unit.label: windows.apply(result, axis=1),
    }
    st.table(pd.DataFrame(table), border="horizontal")


def _describe(state: VisitState, window: pd.Series, box: Box) -> None:
    category = Category(int(window["category"]))
    text = f"Model: category {category.value}, {category.label}"
    if pd.notna(window["cause"]):
        text += f" ({Cause(window['cause']).label})"
    text += ". It is unsure; please review." if window["review"] else "."
    text += f" LAPE {window['lape']:.0f}. {state.images[box.image_id].image.label}"
    if tile := state.unmatched.get(box.image_id):
        text += f": {tile.placement.label}"
    st.caption(f"{text}.")


def _controls(actor: Actor, state: VisitState, window: pd.Series, box: Box) -> bool:
    """Returns whether a click on the picture edits a cone."""
    locked = not actor.can(Permission.EDIT_VISIT)
    overruled = window["overruled_category"]
    grade = int(window["category"] if pd.isna(overruled) else overruled)
    with st.container(horizontal=True, vertical_alignment="center"):
        for category in Category:
            st.button(
                f"Grade {category.value}",
                help=category.label.capitalize(),
                type="primary" if category == grade else "secondary",
                disabled=locked,
                on_click=None if category == grade else window_edits.overrule_grade,
                args=(actor, box, category),
            )
        st.button(
            "Undo",
            disabled=locked or not any(map(box.owns, state.standing_edits)),
            on_click=window_edits.undo_edit,
            args=(actor, box),
        )
    editing = False
    if window["look"] == WindowStatus.RESOLVED and not locked:
        editing = st.toggle("Edit cones: click a mark to remove it, or a cone to add one")
    if window["missing_reason"] == Missing.UNCOUNTABLE:
        st.button(
            "I have checked every mark: count them",
            help="The cone finder is not reliable in a window that the model finds poor.",
            disabled=locked,
            on_click=window_edits.vouch_for_marks,
            args=(actor, box),
        )
    if log := [edit for edit in state.edit_log if box.owns(edit)]:
        with st.container(height=90, border=False):
            lines = (
                f"{edit.at:%Y-%m-%d %H:%M} UTC · {escape(edit.author)} {edit.action}"
                + (f" to {edit.category}" if edit.category else "")
                for edit in reversed(log)
            )
            st.caption("  \n".join(lines))
    return editing


def _window_viewer(
    actor: Actor, state: VisitState, windows: pd.DataFrame, chosen: str, editing: bool
) -> None:
    box = Box.of(windows.loc[chosen])
    restored = st.toggle("Restored", key="locus restored")
    whole = tile_pixels(actor, state, box.image_id, restored)
    near = whole[
        max(box.top_px - box.size_px, 0) : box.top_px + 2 * box.size_px,
        max(box.left_px - box.size_px, 0) : box.left_px + 2 * box.size_px,
    ]
    source = state.images[box.image_id]
    picture = ViewerImage.of(
        whole,
        source.scale.um_per_px,
        key=f"{source.analysis.results_file} {restored}",
        grey_range=grey_range_of(near if np.isfinite(near).any() else whole),
    )
    cones_xy = window_edits.edited_survey(actor, state, box.image_id).cones_xy
    marks = pd.DataFrame(cones_xy[box.holds(cones_xy)], columns=["x_px", "y_px"])
    # Detections in a poor window are not shown as cones.
    layer = layers.cones(
        marks.assign(measurable=windows.loc[chosen, "look"] == WindowStatus.RESOLVED)
    )
    layer = replace(layer, legend=((palette.VERMILION, "cone mark in this window"),))
    marker = marker_at(box.centre_xy, chosen, WHITE, box.size_px)
    pane = Pane(picture, layers=[layer], markers=[marker])
    focus = (marker.x, marker.y, 1.6 * box.size_px)
    click = viewer([pane], key="window", height=400, show=("Cones",), focus=focus)
    if click and editing:
        window_edits.toggle_cone(actor, state, box, (click.x, click.y))
        st.rerun(scope="fragment")
