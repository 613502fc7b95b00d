"""Statistics: the results of Sampson et al. (2021) on this site's own cohort."""

import streamlit as st

from aocore.services.cohort.cohort_tables import grade_sources, visits_for_statistics
from aocore.ui.cohort import statistics_views as views
from aocore.ui.cohort.cohort_filters import choose_selection
from aocore.ui.cohort.factors_view import show_factors
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import job_progress, link_to

SECTIONS = {
    "Demographics": views.show_demographics,
    "Categories": views.show_categories,
    "LAPE": views.show_lape,
    "Poor windows": views.show_poor_windows,
    "By eccentricity": views.show_by_eccentricity,
    "What affects quality": show_factors,
}

actor = current_actor()
st.title("Statistics")
visits, set_aside = visits_for_statistics(actor)
job_progress(actor)
if not set_aside.empty:
    counts = (f"{row.rows} {row.reason}" for row in set_aside.itertuples())
    st.caption(f"Visits left out: {'; '.join(counts)}.")
if visits.empty:
    st.info("Statistics need visits that belong to a subject. There are none yet.")
    link_to("import_", "Import the camera's folder and a subject sheet")
    st.stop()

selection = choose_selection(visits)
with st.container(horizontal=True, vertical_alignment="center"):
    section = st.segmented_control(
        "Section", SECTIONS, default="Demographics", required=True, label_visibility="collapsed"
    )
    source = st.selectbox(
        "Source of grades",
        grade_sources(actor),
        format_func=lambda source: source.label,
        label_visibility="collapsed",
    )

if selection.visits(visits).empty:
    st.info("No visits match these filters.")
else:
    SECTIONS[section](views.Cohort(actor, visits, selection, source))
