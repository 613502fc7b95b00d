"""Follow-up: the same retina of one eye at all its visits."""

import streamlit as st

from aocore.services.visits.follow_up import follow_up
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import link_to
from aocore.ui.visits import follow_up_view, landmarks_view
from aocore.ui.visits.visit_view import current_eye, show_progress
from aocore.visit.summary import NOT_CONE_LOSS

actor = current_actor()
title, choice, links = st.columns([1.6, 2.4, 4.4], vertical_alignment="bottom")
title.title("Follow-up", anchor=False)
with choice:
    visit_id = follow_up_view.choose_eye(actor)
if visit_id is None:
    st.info("No eye has two visits with a montage yet. Import a second visit to compare it.")
    link_to("import_", "Import the camera's folder")
    st.stop()

eye = current_eye(actor, visit_id)
with links, st.container(horizontal=True, horizontal_alignment="right"):
    link_to("visit", "Visit", visit=visit_id)
    link_to("subjects", "Record", visit=visit_id)
if lagging := follow_up_view.visit_to_wait_for(eye):
    if not show_progress(actor, lagging):
        st.info(f"The visit of {lagging.visit.date} is not up to date. {lagging.lag}")
        link_to("visit", "Open that visit", visit=lagging.visit.id)
    st.stop()
if sum(bool(state.tile_ids) for state in eye.states.values()) < 2:
    st.info("This eye has only one visit with a montage. Import a second visit to compare it.")
    st.stop()

landmarks_view.show_unaligned(actor, eye)
changes = follow_up(actor, visit_id, eye=eye)
if changes.measurements.empty:
    st.stop()
models = {each.analysis.model for n in eye.to_baseline for each in eye.states[n].images.values()}
follow_up_view.show_findings(changes)
if len({eye.states[n].counting_model for n in eye.to_baseline}) > 1:
    st.warning(
        "These visits were counted by different releases' models, which can itself make a change. "
        "Reopen the signed-off ones to count them all alike."
    )
follow_up_view.show_comparison(actor, eye, changes)
follow_up_view.show_table(changes)
st.caption(f"{NOT_CONE_LOSS} Grading model: {escape(', '.join(sorted(models)))}.")
landmarks_view.show_aligned_by_hand(actor, eye)
