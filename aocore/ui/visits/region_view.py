"""The Visit page's main row: the montage, and beside it the findings or the open region."""

from enum import StrEnum
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from aocore.geometry import WINDOW_UM
from aocore.services.auth.access import Actor, Permission
from aocore.services.visits import drawn_regions
from aocore.services.visits.eyes import Eye
from aocore.services.visits.visit_state import VisitState
from aocore.store.freshness import Lag
from aocore.ui.common.callbacks import toasting_errors
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.ui.common.viewer import viewer
from aocore.ui.common.widgets import showing_errors
from aocore.ui.visits import placing_view
from aocore.ui.visits.close_up_view import EditTarget, show_close_up, show_corrections
from aocore.ui.visits.map_layers import visit_layers
from aocore.ui.visits.montage_view import focus_on, fovea_markers, montage_pane, unmatched_outlines
from aocore.ui.visits.region_figures import (
    describe_outcome,
    show_figures,
    show_mosaic_metrics,
    show_naming,
    show_shares,
    with_bold_lead,
)
from aocore.ui.visits.shown_regions import (
    ShownRegion,
    choose_region,
    drawn_token,
    open_region,
    opened_region,
    outline_token,
    outlines_of,
    region_at,
    shown_regions,
)
from aocore.ui.visits.visit_view import show_progress
from aocore.visit.outlines import OutlineName
from aocore.visit.progression import describe_changes
from aocore.visit.regions import RegionKind
from aocore.visit.shapes import NOTHING, Region, Shape, joined
from aocore.visit.summary import NOT_CONE_LOSS, VisitSummary, describe_area

_CLICK_REACH_UM = 2 * WINDOW_UM


class Stroke(StrEnum):
    """What a shape that is drawn does to the open outline."""

    ADD = "Adds to it"
    CUT = "Cuts from it"
    REPLACE = "Replaces it"


def show_visit(actor: Actor, eye: Eye, state: VisitState, summary: VisitSummary) -> bool:
    """Show the montage with its panel, and return whether a region is open."""
    may_edit = actor.can(Permission.EDIT_VISIT) and not state.is_signed_off
    regions = shown_regions(eye, state.visit.id, summary.regions)
    if may_edit and summary.overview:
        regions += _missing_outlines(regions)
    opened = opened_region(regions)
    picture, panel = st.columns([5, 3], gap="medium")
    with panel:
        choose_region(regions, "Click a region, draw one, or choose one here")
        with st.container():
            if summary.is_updating:
                show_progress(actor, state)
            elif opened is None:
                _show_findings(summary, regions, state.lag is Lag.COMPARING)
            elif opened.row is not None and opened.kind is not RegionKind.OUTLINE:
                show_figures(opened.row, summary.unit)
            elif opened.kind is RegionKind.OUTLINE:
                st.markdown(_describe_outline(opened, summary), help=NOT_CONE_LOSS)
            else:
                st.info("This region was not imaged at this visit.")
        close_up, stroke = None, None
        if opened:
            close_up, stroke = _show_controls(actor, state, summary, opened, may_edit)
    with picture:
        shown, below = st.container(), st.container(horizontal=True, vertical_alignment="center")
        restored = bool(close_up or summary.overview) and below.toggle(
            "Restored", help="Deblurred. Counts always come from the original."
        )
        if close_up and opened:
            with shown:
                key = f"{state.visit.id} {opened.token}"
                show_close_up(actor, state, close_up, key, restored, may_edit)
        elif summary.overview:
            with below:
                placing = placing_view.show_placing(actor, state, summary, may_edit)
            with shown:
                draw = partial(_save_drawing, actor, state, opened, stroke) if may_edit else None
                _show_montage(actor, state, summary, regions, restored, placing, draw)
        else:
            shown.info("This visit came as cropped windows, so it has no montage. Choose a region.")
    return opened is not None


def _show_montage(
    actor: Actor,
    state: VisitState,
    summary: VisitSummary,
    regions: list[ShownRegion],
    restored: bool,
    placing: placing_view.Placing | None,
    draw: partial[None] | None,
) -> None:
    def move(region_id: str, by_xy: tuple[float, float]) -> None:
        with showing_errors():
            drawn_regions.move_region(actor, int(region_id), by_xy, state.visit.id)
            st.rerun()

    assert summary.overview is not None
    opened, overview, retina = opened_region(regions), summary.overview, summary.retina
    pane = montage_pane(
        state,
        overview,
        restored,
        markers=[*fovea_markers(state), *placing_view.pending_markers(state)],
        outlines=[*unmatched_outlines(state), *outlines_of(regions, opened)],
        layers=visit_layers(state, overview, retina, summary.unit) if retina else [],
    )
    # A region that was just drawn, or an outline that is being corrected, is already in view.
    is_small = opened and opened.kind is RegionKind.PROTOCOL
    click = viewer(
        [pane],
        key="montage",
        height=440,
        grows=True,
        show=("Cause",),
        focus=focus_on(opened.shape) if opened and is_small and opened.shape else None,
        on_draw=draw,
        on_move=move if draw else None,
    )
    if click is None:
        return
    point_xy = np.array([click.x, click.y])
    if placing:
        with showing_errors():
            placing(point_xy)
            st.rerun()
    elif region := region_at(regions, point_xy, _CLICK_REACH_UM / state.scale.um_per_px):
        open_region(region.token)
        st.rerun()
    else:
        st.toast("No region is here. To measure this spot, choose Box and drag over it.")


def _save_drawing(
    actor: Actor, state: VisitState, opened: ShownRegion | None, stroke: Stroke | None, shape: Shape
) -> None:
    with showing_errors():
        if opened and stroke:
            before = NOTHING if stroke is Stroke.REPLACE else opened.shape or NOTHING
            after = joined([before - shape if stroke is Stroke.CUT else before | shape])
            drawn_regions.save_outline(actor, state.visit.id, OutlineName(opened.name), after)
        else:
            region = Region(drawn_regions.free_name(actor, state.tile_ids[0]), shape)
            [region_id] = drawn_regions.add_regions(actor, state.visit.id, [region])
            open_region(drawn_token(region_id))
        st.rerun()


def _missing_outlines(regions: list[ShownRegion]) -> list[ShownRegion]:
    """Return the outlines that were not proposed, so that a person can still draw them."""
    return [
        ShownRegion(outline_token(name), name.value, name.value, RegionKind.OUTLINE, NOTHING)
        for name in OutlineName
        if not any(region.name == name for region in regions)
    ]


def _show_findings(summary: VisitSummary, regions: list[ShownRegion], is_comparing: bool) -> None:
    if summary.whole is not None:
        show_shares(summary.whole)
    for region in regions:
        if region.kind is RegionKind.OUTLINE and region.shape:
            with st.container(border=True):
                st.markdown(f"**{region.name}:** {_describe_outline(region, summary)}")
                st.button(
                    "Check this outline",
                    key=region.token,
                    on_click=open_region,
                    args=(region.token,),
                )
    for finding in (*summary.findings, *describe_changes(summary.listed_regions)):
        st.markdown(with_bold_lead(finding))
    if is_comparing:
        st.markdown("Comparing with the eye's other visits…")
    norm = f"Norm: {summary.norm.source}. " if summary.regions["z_score"].count() else ""
    st.caption(escape(norm + NOT_CONE_LOSS))


def _describe_outline(outline: ShownRegion, summary: VisitSummary) -> str:
    row = outline.row
    if row is None or not outline.shape:
        return "There is no such outline at this visit."
    text = f"{describe_area(row[summary.unit.area], summary.unit)}."
    if row["edge_not_imaged"]:
        text += " Part of its edge was not imaged or not judged, so it may be larger."
    if pd.notna(row["confirmed_by"]):
        text += f" Confirmed by {escape(row['confirmed_by'])}."
    else:
        text += f" {'Corrected' if outline.drawn_id else 'Proposed'}, not yet confirmed."
    if outcome := describe_outcome(row):
        text += f"  \nSince the first visit: {outcome}."
    return text


def _show_controls(
    actor: Actor, state: VisitState, summary: VisitSummary, region: ShownRegion, may_edit: bool
) -> tuple[EditTarget | None, Stroke | None]:
    """Show what can be done with the open region. Return its close-up, or else a drawing's use."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("← Whole visit", type="tertiary", on_click=open_region, args=(None,))
        is_close = region.shape is None or (
            bool(region.shape) and st.toggle("Close up and correct", key=f"close up {region.token}")
        )
        if region.row is not None and not summary.is_updating:
            show_mosaic_metrics(region.row)
    if is_close:
        return show_corrections(actor, state, summary, region, may_edit), None
    if may_edit and region.kind is RegionKind.DRAWN and region.drawn_id:
        show_naming(actor, region.drawn_id, region.name, partial(open_region, None))
    if may_edit and region.kind is RegionKind.OUTLINE:
        return None, _show_outline_controls(actor, state, region, summary.is_updating)
    return None, None


def _show_outline_controls(
    actor: Actor, state: VisitState, outline: ShownRegion, is_updating: bool
) -> Stroke:
    stroke = st.segmented_control(
        "To correct it, draw on the montage. Each shape:",
        list(Stroke),
        default=Stroke.ADD,
        required=True,
    )
    place = (actor, state.visit.id, OutlineName(outline.name))
    with st.container(horizontal=True):
        if outline.row is not None and pd.isna(outline.row["confirmed_by"]):
            st.button(
                "Confirm the outline",
                type="primary",
                disabled=is_updating,
                on_click=toasting_errors()(drawn_regions.save_outline),
                args=(*place, outline.shape, True),
            )
        if outline.drawn_id:
            confirm_button(
                "Back to the proposal",
                f"Discard the saved outline “{outline.name}” of this visit, and propose one again?",
                partial(drawn_regions.reset_outline, *place),
                key="reset outline",
            )
    return Stroke(stroke)
