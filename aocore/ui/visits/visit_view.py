"""The parts of the Visit page."""

from collections.abc import Callable
from enum import StrEnum

import numpy as np
import pandas as pd
import streamlit as st

from aocore import palette
from aocore.services.analyse.images import visit_images
from aocore.services.auth.access import Actor, Permission
from aocore.services.visits import montage
from aocore.services.visits.visit_state import VisitState, visit_state
from aocore.services.visits.visit_summaries import groups_for_a_band, healthy_band, read_visit
from aocore.ui.common.text import escape
from aocore.ui.common.viewer import Marker, viewer
from aocore.ui.visits.locus_view import NO_LOCUS, open_locus
from aocore.ui.visits.montage_view import montage_pane, visit_markers
from aocore.ui.visits.visit_charts import quality_map
from aocore.visit.bands import FEWEST_SUBJECTS_FOR_A_BAND, Band, published_band
from aocore.visit.findings import WindowStatus
from aocore.visit.fovea import FoveaSource
from aocore.visit.overview import Overview
from aocore.visit.protocol import LOCUS_BY_NAME, locus_at
from aocore.visit.summary import NOT_CONE_LOSS, VisitSummary

_PENDING = "pending fovea"
_MAPS_SHOWN = "locus maps shown"
_ARROWS = {"←": (-1, 0), "↑": (0, -1), "↓": (0, 1), "→": (1, 0)}


class Tool(StrEnum):
    LOCUS = "Open a locus"
    FOVEA = "Move the fovea"
    TILE = "Move a tile"


def ready_reading(actor: Actor, visit_id: int) -> tuple[VisitState, VisitSummary] | None:
    """The visit, once it has something current to show."""
    state = visit_state(actor, visit_id)
    if not state.is_current:
        return None
    summary = read_visit(actor, state)
    return (state, summary) if summary.overview or len(summary.windows) else None


def rerun_when(is_ready: Callable[[], object]) -> None:
    """Show a result as soon as it is there, while other work still runs."""

    @st.fragment(run_every=1)
    def watch() -> None:
        if is_ready():
            st.rerun()

    watch()


def show_montage(actor: Actor, state: VisitState, overview: Overview) -> None:
    loose = state.unmatched
    offered = {Tool.LOCUS: overview.anatomy, Tool.FOVEA: True, Tool.TILE: loose}
    tools = [tool for tool, is_offered in offered.items() if is_offered]
    with st.container(horizontal=True, vertical_alignment="center"):
        tool = st.segmented_control(
            "What a click does",
            tools,
            default=tools[0],
            required=True,
            key=f"tool {state.visit.id} {len(tools)} {st.session_state.get('foveas placed')}",
            label_visibility="collapsed",
        )
        restored = st.toggle("Restored", help="Grades and counts always come from the original.")
    moving = _choose_tile(actor, state, list(loose)) if tool is Tool.TILE else None
    markers = visit_markers(state, overview)
    if pending_xy := _pending_fovea(actor, state):
        markers.append(Marker(*pending_xy, "New fovea", palette.SKY))
    elif tool is Tool.FOVEA:
        st.caption(
            "Click the centre of the fovea, where the cones are densest and too fine to see."
        )
    pane = montage_pane(state, overview, restored, markers=markers)
    click = viewer([pane], key="montage", height=400, show=("Cause",))
    if click is None:
        return
    point_xy = np.array([click.x, click.y])
    if moving is not None:
        _nudge(actor, state, moving, point_xy - loose[moving].centre)
    elif tool is Tool.FOVEA and montage.work_on_windows(actor, state.visit.id):
        st.session_state[_PENDING] = (state.key, (click.x, click.y))
    elif tool is Tool.FOVEA:
        _place_fovea(actor, state, (click.x, click.y))
    elif overview.anatomy and (locus := locus_at(overview.anatomy.to_retina(point_xy), 0.5)):
        open_locus(locus.name)
    st.rerun()


def show_fovea(actor: Actor, state: VisitState, summary: VisitSummary) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(escape(summary.fovea), width="content")
        if state.fovea is None:
            return
        if state.fovea.source is not FoveaSource.CONFIRMED:
            st.button(
                "Confirm the fovea", on_click=montage.confirm_fovea, args=(actor, state.visit.id)
            )
            return
        with st.popover("Back to the automatic fovea", type="tertiary"):
            st.write(_moving_warning(actor, state) or "The windows will follow it.")
            st.button("Reset the fovea", on_click=montage.reset_fovea, args=(actor, state.visit.id))


def show_quality_map(summary: VisitSummary) -> None:
    # A new key after each click clears the selection, so that the same locus can be opened again.
    key = f"locus map {st.session_state.setdefault(_MAPS_SHOWN, 0)}"

    def clicked() -> None:
        for point in st.session_state[key].selection.points:
            open_locus(point["customdata"][0])
        st.session_state[_MAPS_SHOWN] += 1

    def listed() -> None:
        open_locus(st.session_state["listed locus"])
        st.session_state["listed locus"] = None

    names = {name: LOCUS_BY_NAME[name].label for name in summary.loci.query("imaged > 0").index}
    if unplaced := summary.windows["locus"].isna().sum():
        names[NO_LOCUS] = f"Windows without a locus: {unplaced}"
    st.selectbox(
        "Locus",
        list(names),
        None,
        names.__getitem__,
        key="listed locus",
        on_change=listed,
        placeholder="Click a locus on the map, or choose it here",
        label_visibility="collapsed",
    )
    st.plotly_chart(
        quality_map(summary),
        height=460,
        key=key,
        on_select=clicked,
        selection_mode="points",
        config={"displayModeBar": False},
    )


def show_quadrants(summary: VisitSummary) -> None:
    """What the whole montage shows, since a lesion can lie between the loci."""
    if summary.quadrants is not None:
        shares = summary.quadrants[WindowStatus.NO_CONES.value].sort_values(ascending=False)
        listed = ", ".join(f"{quadrant} {share:.1%}" for quadrant, share in shares.items())
        st.markdown(
            f"Share of the imaged retina from 2° out that is sharp with no cones seen: {listed}.",
            help=NOT_CONE_LOSS,
        )


def choose_band(actor: Actor, state: VisitState, summary: VisitSummary) -> Band:
    if offered := groups_for_a_band(actor):
        groups = st.multiselect(
            "Compare with this site's own healthy subjects",
            offered,
            key="healthy groups",
            placeholder="Choose the groups that are healthy",
            select_all=False,
            width=420,
        )
        if groups and (band := healthy_band(actor, groups, summary.unit, state.visit.subject_id)):
            return band
        if groups:
            st.info(
                f"No locus has a density in {FEWEST_SUBJECTS_FOR_A_BAND} other subjects of those "
                "groups, so the published band is shown."
            )
    return published_band(summary.unit)


def show_images(actor: Actor, visit_id: int) -> None:
    state = visit_state(actor, visit_id)
    places = {n: t.placement.label for n, t in zip(state.tile_ids, state.layout.tiles, strict=True)}
    rows = [
        {
            "Image": image.label,
            "Kind": image.kind,
            "In the montage": image.error or places.get(image.id, "no"),
            "Usable area": state.images[image.id].analysis.usable_share
            if image.id in state.images
            else None,
        }
        for image in visit_images(actor, state.visit.id)
    ]
    share = st.column_config.ProgressColumn(min_value=0, max_value=1, format="percent")
    st.dataframe(pd.DataFrame(rows), hide_index=True, column_config={"Usable area": share})
    st.button(
        "Build the montage again",
        help="After a damaged image has been imported again, say. Edits and the fovea are kept.",
        on_click=montage.rebuild_again,
        args=(actor, visit_id),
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


def _choose_tile(actor: Actor, state: VisitState, loose: list[int]) -> int:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        labels = {n: state.images[n].image.label for n in loose}
        image_id = st.selectbox(
            "Tile", loose, format_func=labels.__getitem__, width=220, label_visibility="collapsed"
        )
        step_px = st.selectbox(
            "Step",
            (100, 10, 1),
            format_func="{} px".format,
            width=100,
            label_visibility="collapsed",
        )
        for arrow, direction in _ARROWS.items():
            by_xy = np.multiply(direction, step_px)
            st.button(arrow, on_click=_nudge, args=(actor, state, image_id, by_xy))
    st.caption(
        f"Use the arrows, or click where its centre belongs. {_moving_warning(actor, state)}"
    )
    return image_id


def _nudge(actor: Actor, state: VisitState, image_id: int, by_xy: np.ndarray) -> None:
    montage.nudge_tile(actor, state.visit.id, image_id, (float(by_xy[0]), float(by_xy[1])))


def _pending_fovea(actor: Actor, state: VisitState) -> tuple[float, float] | None:
    """A click that would move windows off graded or edited ones waits here for a yes."""
    key, point_xy = st.session_state.get(_PENDING, (None, None))
    if key != state.key:
        return None
    st.warning(_moving_warning(actor, state))
    with st.container(horizontal=True):
        if st.button("Move it anyway", type="primary"):
            _place_fovea(actor, state, point_xy)
            st.rerun()
        st.button("Leave it", on_click=st.session_state.pop, args=(_PENDING,))
    return point_xy


def _place_fovea(actor: Actor, state: VisitState, point_xy: tuple[float, float]) -> None:
    with st.spinner("Measuring the windows at their new places"):
        montage.confirm_fovea(actor, state.visit.id, point_xy)
    # This puts the tool back, so that the next click cannot move the fovea by accident.
    st.session_state["foveas placed"] = st.session_state.get("foveas placed", 0) + 1


def _moving_warning(actor: Actor, state: VisitState) -> str:
    work = montage.work_on_windows(actor, state.visit.id)
    return work and f"{work} They stay with their pixels, so the windows will move away from them."
