"""Follow-up: the same spots of one eye at two visits."""

import streamlit as st

from aocore.services.visits.follow_up import compare_visits, followed_visits
from aocore.services.visits.visit_state import visit_state
from aocore.ui.common.charts import show_figure
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import job_progress, link_to
from aocore.ui.visits import follow_up_view
from aocore.ui.visits.visit_charts import change_chart
from aocore.visit.summary import NOT_CONE_LOSS

actor = current_actor()
visits = followed_visits(actor)
if visits.empty:
    st.title("Follow-up")
    st.info("No eye has two visits with a montage yet. Import a second visit to compare it.")
    link_to("import_", "Import the camera's folder")
    st.stop()

title, choice = st.columns([1, 4], vertical_alignment="bottom")
title.title("Follow-up")
with choice:
    earlier_id, later_id = follow_up_view.choose_visits(visits)
earlier, later = visit_state(actor, earlier_id), visit_state(actor, later_id)
if not (earlier.is_current and later.is_current):
    job_progress(actor)
with st.spinner("Aligning the two visits and measuring their noise"):
    follow_up = compare_visits(actor, earlier, later)

follow_up_view.show_summary(follow_up)
follow_up_view.show_side_by_side(earlier, later, follow_up)
show_figure(
    change_chart(follow_up.loci),
    "Change in cone density against measurement noise",
    follow_up_view.describe_noise(follow_up),
    height=360,
)
follow_up_view.show_table(follow_up)
st.caption(f"{NOT_CONE_LOSS} A blurred or noisy shot also makes a locus unmeasurable.")
