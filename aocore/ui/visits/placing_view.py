"""Placing a visit's fovea, and moving tiles that did not match."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from aocore import palette
from aocore.services.auth.access import Actor
from aocore.services.visits import montage
from aocore.services.visits.visit_state import VisitState
from aocore.ui.common.callbacks import toasting_errors
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.ui.common.viewer import Marker
from aocore.visit.fovea import FoveaSource
from aocore.visit.summary import VisitSummary

# What a click on the montage does, in place of opening a region.
Placing = Callable[[np.ndarray], None]

_PENDING = "pending fovea"
_FOVEA, _TILE = "Move the fovea", "Move a tile"
_ARROWS = {"←": (-1, 0), "↑": (0, -1), "↓": (0, 1), "→": (1, 0)}
_confirm_fovea = toasting_errors()(montage.confirm_fovea)


def show_placing(
    actor: Actor, state: VisitState, summary: VisitSummary, may_edit: bool
) -> Placing | None:
    """Show the fovea's source and the tools, inside a row. Return what a click now does."""
    tool = None
    if may_edit:
        if state.fovea and state.fovea.source is not FoveaSource.CONFIRMED:
            st.button("Confirm the fovea", on_click=_confirm_fovea, args=(actor, state.visit.id))
        tool = st.pills(
            "What a click does",
            [_FOVEA, _TILE] if state.unmatched else [_FOVEA],
            # A new key puts the tool back, so that the next click cannot move the fovea again.
            key=f"tool {state.visit.id} {state.fovea and state.fovea.placed_at}",
            label_visibility="collapsed",
        )
    st.caption(escape(summary.fovea), width="content")
    if _pending_xy(state):
        _ask_before_moving(actor, state)
    elif tool == _FOVEA:
        st.markdown(
            "**Click the centre of the fovea.** It moves for every aligned visit of this eye.",
            width="content",
        )
        if state.fovea and state.fovea.source is FoveaSource.CONFIRMED:
            confirm_button(
                "Back to the automatic fovea",
                f"Discard the confirmed fovea of this eye? {_moving_warning(actor, state)}",
                partial(montage.reset_fovea, actor, state.visit.id),
                key="reset fovea",
            )
    if tool == _TILE:
        return _offer_moving_a_tile(actor, state)
    return partial(_place_fovea, actor, state) if tool == _FOVEA else None


def pending_markers(state: VisitState) -> list[Marker]:
    point_xy = _pending_xy(state)
    return [Marker(*point_xy, "New fovea", palette.LANDMARK_COLOUR)] if point_xy else []


def _place_fovea(actor: Actor, state: VisitState, point_xy: np.ndarray) -> None:
    x, y = point_xy.tolist()
    if montage.work_on_windows(actor, state.visit.id):
        st.session_state[_PENDING] = (state.key, (x, y))
    else:
        montage.confirm_fovea(actor, state.visit.id, (x, y))


def _pending_xy(state: VisitState) -> tuple[float, float] | None:
    """Return the click that waits for a yes, since it would move windows off edited ones."""
    key, point_xy = st.session_state.get(_PENDING, (None, None))
    return point_xy if key == state.key else None


def _ask_before_moving(actor: Actor, state: VisitState) -> None:
    st.warning(_moving_warning(actor, state))
    arguments = (actor, state.visit.id, _pending_xy(state))
    st.button("Move it anyway", type="primary", on_click=_confirm_fovea, args=arguments)
    st.button("Leave it", on_click=st.session_state.pop, args=(_PENDING, None))


def _offer_moving_a_tile(actor: Actor, state: VisitState) -> Placing:
    labels = {n: state.images[n].image.label for n in state.unmatched}
    hidden: dict[str, Any] = {"label_visibility": "collapsed"}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        image_id = st.selectbox("Tile", list(labels), 0, labels.__getitem__, width=220, **hidden)
        step_px = st.selectbox("Step", (100, 10, 1), 0, "{} px".format, width=100, **hidden)

        def nudge(by_xy: np.ndarray) -> None:
            montage.nudge_tile(actor, state.visit.id, image_id, (float(by_xy[0]), float(by_xy[1])))

        for arrow, direction in _ARROWS.items():
            st.button(
                arrow, on_click=toasting_errors()(nudge), args=(np.multiply(direction, step_px),)
            )
        st.caption("Use the arrows, or click where its centre belongs.")
    return lambda point_xy: nudge(point_xy - state.tiles[image_id].centre)


def _moving_warning(actor: Actor, state: VisitState) -> str:
    work = montage.work_on_windows(actor, state.visit.id)
    return work and f"{work} They stay with their pixels, so the windows will move away from them."
