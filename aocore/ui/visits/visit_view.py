"""The parts of the Visit page around its main row."""

from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from aocore.services.analyse.freshness import accept_as_complete, why_not_up_to_date
from aocore.services.analyse.images import visit_images
from aocore.services.auth.access import Actor, Permission
from aocore.services.visits import montage
from aocore.services.visits.eye_updates import unmeasured_visits
from aocore.services.visits.eyes import Eye, eye_of
from aocore.services.visits.saving import measure_first, queue_measuring
from aocore.services.visits.visit_state import VisitState, visit_state
from aocore.store.freshness import Lag
from aocore.store.tables import ImageKind
from aocore.ui.common.charts import show_figure
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import job_progress, link_to, rerun_when
from aocore.ui.visits.region_figures import regions_table
from aocore.ui.visits.visit_charts import density_chart
from aocore.visit.regions import RegionKind
from aocore.visit.summary import VisitSummary

_SAME_FOVEA_DEG = 0.02


def current_eye(actor: Actor, visit_id: int) -> Eye:
    """Load a visit's eye, and queue any of its visits whose regions turn out to be out of date."""
    eye = eye_of(actor, visit_id)
    has_no_job = (None, Lag.COMPARING)
    if outdated := [n for n in unmeasured_visits(actor, eye) if eye.states[n].lag in has_no_job]:
        queue_measuring(actor, outdated)
        return eye_of(actor, visit_id)
    return eye


def has_results(state: VisitState) -> bool:
    is_cropped = any(each.image.kind == ImageKind.WINDOW for each in state.images.values())
    return state.is_current and (bool(state.tile_ids) or is_cropped)


def show_progress(actor: Actor, state: VisitState) -> bool:
    """Show a visit's jobs, and return whether any is left. Their end reruns the page."""
    if state.lag is Lag.FOLLOWING:
        measure_first(actor, state.visit.id)
    is_busy = job_progress(actor, visit_id=state.visit.id).busy
    if not is_busy and why_not_up_to_date(actor, state.visit.id) != state.lag:
        st.rerun()  # The last one ended while this run was reading.
    return is_busy


def rerun_on_progress(actor: Actor, state: VisitState) -> None:
    """Rerun the page when a visit's regions, and then its changes, become known."""
    if state.lag:
        rerun_when(lambda: why_not_up_to_date(actor, state.visit.id) != state.lag)


def show_waiting(actor: Actor, state: VisitState) -> None:
    """Say why a visit has nothing to show yet, and rerun the page once it has."""
    visit_id = state.visit.id
    is_busy = show_progress(actor, state)
    if is_busy or state.lag is Lag.IMPORT_UNFINISHED:
        rerun_when(lambda: has_results(visit_state(actor, visit_id)))
    if is_busy:
        return
    st.info(state.lag or "None of this visit's images shows cones to make a montage from.")
    if state.lag is Lag.IMPORT_UNFINISHED:
        st.button("These are all its images", on_click=accept_as_complete, args=(actor, visit_id))
    show_images(actor, state)


def choose_infrared(place: DeltaGenerator) -> bool:
    """Offer the montage or the infrared view. The address keeps the choice through a reload."""

    def remember() -> None:
        st.query_params["view"] = st.session_state["visit view"]

    is_infrared = st.query_params.get("view") == "infrared"
    st.session_state["visit view"] = "infrared" if is_infrared else "montage"
    place.segmented_control(
        "View",
        ["montage", "infrared"],
        required=True,
        format_func=str.capitalize,
        key="visit view",
        on_change=remember,
        label_visibility="collapsed",
    )
    return is_infrared


def show_cautions(eye: Eye, state: VisitState, summary: VisitSummary) -> None:
    cautions, shared = list(summary.cautions), eye.anatomy_in(state.visit.id)
    if shared and state.anatomy and not summary.is_updating:
        apart_deg = shared.eccentricity_deg(state.anatomy.fovea_xy)
        if apart_deg >= _SAME_FOVEA_DEG:
            cautions.append(
                f"The regions are placed from another visit's fovea, {apart_deg:.2f}° from the one "
                "shown. Move the fovea to give all the eye's visits the same."
            )
    for caution in cautions:
        st.caption(f"⚠ {escape(caution)}")


def show_regions(state: VisitState, summary: VisitSummary) -> None:
    """Show the densities along the meridians against the norm, and every region in a table."""
    rows = summary.regions[summary.regions["kind"] != RegionKind.OUTLINE]
    if rows["meridian"].notna().any():
        scale = state.scale if state.tile_ids else next(iter(state.images.values())).scale
        note = "Bars are 95% intervals. A mark on the axis stands for a place with no density."
        show_figure(density_chart(summary, scale), "Cone density by meridian", note, height=380)
    st.dataframe(regions_table(rows, summary.unit), hide_index=True)


def show_images(actor: Actor, state: VisitState) -> None:
    images = visit_images(actor, state.visit.id)
    rows = [
        {
            "Image": image.label,
            "Kind": image.kind,
            "In the montage": image.error
            or (state.tiles[image.id].placement_text if image.id in state.tiles else "no"),
            "Usable area": state.images[image.id].analysis.usable_share
            if image.id in state.images
            else None,
        }
        for image in images
    ]
    share = st.column_config.ProgressColumn(min_value=0, max_value=1, format="percent")
    st.dataframe(pd.DataFrame(rows), hide_index=True, column_config={"Usable area": share})
    for image in images:
        if image.kind == ImageKind.VESSELS:
            link_to(
                "analyse", f"{image.label} was taken as a vessel shot: check it", image=image.id
            )
    st.button(
        "Build the montage again",
        help="After a damaged image has been imported again, say. Edits and the fovea are kept.",
        disabled=state.is_signed_off,
        on_click=montage.rebuild_again,
        args=(actor, state.visit.id),
    )


def show_sides(actor: Actor, state: VisitState) -> None:
    st.markdown("**This eye's sides.** If the optic disc does not lie nasal here, swap them.")
    with st.container(horizontal=True):
        for sides, left_right in (("nasal and temporal", True), ("superior and inferior", False)):
            confirm_button(
                f"Swap {sides}",
                f"Swap {sides} at this visit, and at the visits that are aligned with it?",
                partial(montage.swap_sides, actor, state.visit.id, left_right, not left_right),
                key=f"swap {sides}",
                disabled=state.is_signed_off,
            )


def show_orientation(actor: Actor, state: VisitState) -> None:
    st.write(
        "The camera labels each shot N or T, and with a Y. Check once for this site what they "
        "mean: a shot of the optic disc lies on the nasal retina."
    )
    if not actor.can(Permission.CONFIGURE):
        st.caption("An administrator can confirm this.")
        return
    now = state.orientation
    with st.form("orientation", border=False):
        side = st.radio("Shots of the optic disc are labelled", "NT", int(not now.x_names_retina))
        height = st.radio(
            "A positive Y shows the retina that is",
            ("superior", "inferior"),
            int(not now.plus_y_is_superior),
        )
        st.caption(
            "Changing either answer analyses every visit again and swaps those sides in all of "
            "them. Grades and edits stay with their pixels, and studies keep their first labels."
        )
        if st.form_submit_button("Confirm for this site"):
            montage.confirm_orientation(actor, side == "N", height == "superior")
            st.rerun()
