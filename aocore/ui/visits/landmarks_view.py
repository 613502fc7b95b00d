"""Aligning a visit by hand, where its images match none of the eye's others."""

from functools import partial

import streamlit as st

from aocore import palette
from aocore.services.auth.access import Actor
from aocore.services.visits import aligning
from aocore.services.visits.eyes import Eye
from aocore.services.visits.visit_summaries import montage_overview
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.viewer import Marker, viewer
from aocore.ui.common.widgets import showing_errors
from aocore.ui.visits.montage_view import montage_pane


def show_unaligned(actor: Actor, eye: Eye) -> None:
    """Name the visits that are left out of the comparison, and offer to align them."""
    with_montage = [n for n, state in eye.states.items() if state.tile_ids]
    aligned = list(eye.to_baseline) or with_montage[:1]
    dates = {n: str(state.visit.date) for n, state in eye.states.items()}
    unaligned = [n for n in with_montage if n not in aligned]
    if not unaligned:
        return
    st.warning(
        f"Not aligned, and so not compared: {', '.join(dates[n] for n in unaligned)}. No part was "
        "found at another visit. Check that it is the same eye, or pair landmarks."
    )
    if st.toggle("Pair landmarks"):
        with st.container(horizontal=True):
            other_id = st.selectbox("With", aligned, 0, dates.__getitem__, width=180)
            visit_id = st.selectbox("Visit to align", unaligned, 0, dates.__getitem__, width=180)
        _pair(actor, eye, visit_id, other_id)


def show_aligned_by_hand(actor: Actor, eye: Eye) -> None:
    by_hand = {eye.visit_of_tile.get(match.image_id) for match in eye.matches if match.author}
    for visit_id, state in eye.states.items():
        if visit_id in by_hand:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption(f"{state.visit.date} was aligned by landmarks.", width="content")
                confirm_button(
                    "Remove its landmarks",
                    f"Remove the landmarks of the visit of {state.visit.date}?",
                    partial(aligning.remove_landmarks, actor, visit_id),
                    key=f"remove landmarks {visit_id}",
                    type="tertiary",
                )


def _pair(actor: Actor, eye: Eye, visit_id: int, other_id: int) -> None:
    key = f"landmarks {eye.states[visit_id].layout_key} {eye.states[other_id].layout_key}"
    clicked = st.session_state.setdefault(key, {other_id: [], visit_id: []})
    st.markdown(
        "Click a spot, such as a fork in a vessel, at one visit and then at the other. Pair "
        f"{aligning.FEWEST_LANDMARKS} or, better, more, far apart."
    )
    for column, (n, points) in zip(st.columns(2), clicked.items(), strict=True):
        state = eye.states[n]
        markers = [
            Marker(x, y, str(i), palette.LANDMARK_COLOUR) for i, (x, y) in enumerate(points, 1)
        ]
        pane = montage_pane(
            state, montage_overview(actor, state), False, str(state.visit.date), markers
        )
        with column:
            if click := viewer([pane], key=f"landmarks {n == visit_id}", height=360, figure=False):
                # A second click on one side corrects the first.
                del points[min(map(len, clicked.values())) :]
                points.append((click.x, click.y))
                st.rerun()
    pairs = list(zip(clicked[visit_id], clicked[other_id], strict=False))
    with st.container(horizontal=True):
        is_asked = st.button(
            "Align", type="primary", disabled=len(pairs) < aligning.FEWEST_LANDMARKS
        )
        st.button("Start again", on_click=st.session_state.pop, args=(key, None))
    if is_asked:
        with showing_errors():
            aligning.pair_landmarks(actor, visit_id, other_id, pairs)
            del st.session_state[key]
            st.rerun()
