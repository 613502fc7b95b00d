"""Visit: one eye on one day, from the montage down to single cones."""

from functools import partial

import streamlit as st

from aocore.io.spreadsheets import csv_bytes
from aocore.services.auth.access import Permission
from aocore.services.visits.cone_metrics import cone_metrics
from aocore.services.visits.visit_summaries import read_visit
from aocore.ui.cohort.sign_off_view import sign_off_control
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import (
    choose_id,
    download,
    job_progress,
    link_to,
    rerun_when,
    visit_labels,
)
from aocore.ui.context.norm_view import show_norm_choice
from aocore.ui.context.picture_view import show_pictures
from aocore.ui.context.report_view import report_button
from aocore.ui.visits import protocol_view, region_view, visit_view

actor = current_actor()
labels = visit_labels(actor)
if not labels:
    st.title("Visit")
    if job_progress(actor).busy:
        rerun_when(partial(visit_labels, actor))
    else:
        st.info("There are no visits with images yet.")
        link_to("import_", "Import the camera's folder")
    st.stop()

title, choice, actions = st.columns([1, 2.4, 5], vertical_alignment="bottom")
title.title("Visit", anchor=False)
with choice:
    visit_id = choose_id("Visit", labels, "visit", label_visibility="collapsed")
eye = visit_view.current_eye(actor, visit_id)
state = eye.states[visit_id]
if not visit_view.has_results(state):
    visit_view.show_waiting(actor, state)
    st.stop()
summary = read_visit(actor, state, while_updating=True)

with (
    actions,
    st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"),
):
    link_to("subjects", "Record", visit=visit_id)
    if sum(bool(other.tile_ids) for other in eye.states.values()) > 1:
        link_to("follow_up", "Follow-up", visit=visit_id)
    sign_off_control(actor, visit_id)
    report_button(actor, state)

headline, views = st.columns([5, 1], vertical_alignment="center")
headline.markdown("Measuring…" if summary.is_updating else f"**{summary.headline}**")
may_see_pictures = actor.can(Permission.VIEW_IDENTITY)
is_region_open = False
if summary.overview and may_see_pictures and visit_view.choose_infrared(views):
    show_pictures(actor, state, summary.overview)
else:
    is_region_open = region_view.show_visit(actor, eye, state, summary)
with st.container():
    visit_view.show_cautions(eye, state, summary)
with st.container():
    if not summary.is_updating and not is_region_open:
        visit_view.show_regions(state, summary)

with st.expander("Patient factors and images"):
    st.write(escape(" · ".join(summary.facts)) or "No patient factors have been entered.")
    visit_view.show_images(actor, state)
with st.expander("Protocol: the regions that are measured in every eye"):
    protocol_view.choose_protocol(actor)
    if state.tile_ids and actor.can(Permission.EDIT_VISIT):
        protocol_view.offer_saving(actor, eye, visit_id)
with st.expander("The camera's orientation"):
    visit_view.show_orientation(actor, state)
    if state.tile_ids:
        visit_view.show_sides(actor, state)
with st.expander("Advanced"):
    show_norm_choice(actor)
    download(
        "Download every window's cone metrics",
        lambda: csv_bytes(cone_metrics(actor, visit_id), decimals=6),
        f"aocore-visit-{visit_id}-cone-metrics.csv",
    )
st.caption(f"Measured with {escape(summary.provenance)}")
visit_view.rerun_on_progress(actor, state)
