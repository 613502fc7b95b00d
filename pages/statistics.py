"""Statistics: compare groups, follow them over time, and see what affects image quality."""

import streamlit as st

from aocore.services.cohort.cohort_tables import STILL_BEING_ANALYSED, visits_for_statistics
from aocore.services.cohort.study_columns import usable_columns
from aocore.ui.cohort.chosen_cohort import ChosenCohort
from aocore.ui.cohort.cohort_filters import choose_selection, kept
from aocore.ui.cohort.sections import SECTIONS
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import job_progress, link_to
from aocore.wording import counted

actor = current_actor()
st.title("Statistics")
visits, set_aside = visits_for_statistics(actor)
job_progress(actor)
left_out = dict(zip(set_aside.reason, set_aside.rows, strict=True))
if waiting := left_out.pop(STILL_BEING_ANALYSED, 0):
    outcome = "Statistics will show here" if visits.empty else "These figures will change"
    st.warning(
        "Still being analysed, as after an import or a change of model: "
        f"{counted(waiting, 'visit')}. {outcome} when that is done."
    )
if left_out:
    counts = [f"{count:,} {reason}" for reason, count in left_out.items()]
    st.caption(f"Visits left out: {'; '.join(counts)}.")
if visits.empty:
    if not waiting:
        st.info("Statistics need visits that belong to a subject. There are none yet.")
        link_to("import_", "Import the camera's folder and a subject sheet")
    st.stop()

columns = usable_columns(actor)
cohort = ChosenCohort(actor, visits, choose_selection(visits, columns), columns)
section = st.segmented_control(
    "Section",
    SECTIONS,
    default=next(iter(SECTIONS)),
    required=True,
    label_visibility="collapsed",
    **kept("section"),
)
if cohort.visits.empty:
    st.info("No visits match these filters.")
else:
    SECTIONS[section](cohort)
