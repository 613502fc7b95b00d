"""Visit: one eye on one day, from the montage down to single cones."""

from functools import partial

import streamlit as st

from aocore.io.spreadsheets import csv_bytes
from aocore.services.visits.cone_metrics import cone_metrics
from aocore.services.visits.follow_up import followed_visits
from aocore.services.visits.visit_summaries import visit_report
from aocore.ui.common.charts import show_figure
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import choose_id, download, job_progress, link_to, visit_labels
from aocore.ui.visits import visit_view
from aocore.ui.visits.locus_view import show_open_locus
from aocore.ui.visits.visit_charts import density_chart

actor = current_actor()
labels = visit_labels(actor)
if not labels:
    st.title("Visit")
    if job_progress(actor).busy:
        visit_view.rerun_when(partial(visit_labels, actor))
    else:
        st.info("There are no visits with images yet.")
        link_to("import_", "Import the camera's folder")
    st.stop()

title, choice, actions = st.columns([1, 3, 3], vertical_alignment="bottom")
title.title("Visit")
with choice:
    visit_id = choose_id("Visit", labels, "visit")

with st.container():
    busy = job_progress(actor, visit_id=visit_id).busy
ready = visit_view.ready_reading(actor, visit_id)
if ready is None:
    if busy:
        visit_view.rerun_when(partial(visit_view.ready_reading, actor, visit_id))
    else:
        st.info("None of this visit's images has a current result to make a montage from.")
        visit_view.show_images(actor, visit_id)
    st.stop()
state, summary = ready

if summary.overview:
    left, right = st.columns([3, 2])
    with left:
        visit_view.show_montage(actor, state, summary.overview)
        visit_view.show_fovea(actor, state, summary)
else:
    right, left = st.columns(2)
    left.info("This visit was imported as cropped windows, so it has no montage.")
with right:
    visit_view.show_quality_map(summary)

st.markdown(f"**{summary.headline}**")
visit_view.show_quadrants(summary)
for caution in summary.cautions:
    st.caption(f"⚠ {escape(caution)}")
chart = st.container()
band = visit_view.choose_band(actor, state, summary)
with chart:
    counts = "Under each locus: its measurable windows, then those sharp with no cones seen."
    show_figure(density_chart(summary, band), "Cone density by meridian", counts, height=420)

download(
    "Download every window's cone metrics",
    lambda: csv_bytes(cone_metrics(actor, visit_id), decimals=6),
    f"aocore-visit-{visit_id}-cone-metrics.csv",
)
with st.expander("Patient factors and images"):
    st.write(escape(" · ".join(summary.facts)) or "No patient factors have been entered.")
    link_to("subjects", "Edit them", visit=visit_id)
    visit_view.show_images(actor, visit_id)
with st.expander("The camera's orientation"):
    visit_view.show_orientation(actor, state)
with (
    actions,
    st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"),
):
    if visit_id in followed_visits(actor).index:
        link_to("follow_up", "Follow-up", visit=visit_id)
    file_name = f"aocore-visit-{visit_id}-{state.code or 'unassigned'}-{state.visit.eye}.pdf"
    download("Download PDF", partial(visit_report, actor, visit_id, band), file_name)
show_open_locus(actor, visit_id, summary.unit)
