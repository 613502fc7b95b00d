"""Patients: find one, see who needs attention, and go to their visits and their progress."""

import streamlit as st

from aocore.services.auth.access import Permission
from aocore.services.patients.search import find_subjects
from aocore.services.patients.worklist import worklist
from aocore.ui.common.confirmation import show_done
from aocore.ui.common.preloading import preload_charts_and_tables
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import job_progress, rerun_when, subject_labels
from aocore.ui.patients.first_steps import first_steps
from aocore.ui.patients.patient_list import patient_list

actor = current_actor()
st.title("Patients")
show_done()
is_busy = job_progress(actor).busy
rows = worklist(actor)
if is_busy:
    visits = rows.visits.sum()
    rerun_when(lambda: worklist(actor).visits.sum() != visits, every_s=3)
if rows.empty:
    if is_busy:
        st.info("The first patient is on the way.")
    else:
        first_steps(actor)
    st.stop()

known_by = "Name, patient ID, study code" if actor.can(Permission.VIEW_IDENTITY) else "Study code"
needy = rows.need.notna()
with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    # Never in the address: what is typed here may be a name.
    typed = st.text_input(
        "Search",
        placeholder=f"{known_by}, trial ID or group",
        label_visibility="collapsed",
        autocomplete="off",
        live=True,
    )
    only_needy = st.toggle(f"Needs attention ({needy.sum():,})", key="only needy")
if only_needy:
    rows = rows[needy]
if typed.strip():
    rows = rows[rows.subject_id.isin(find_subjects(actor, typed))]
if rows.empty:
    st.info("Nobody matches this search." if typed.strip() else "Nobody needs attention.")
else:
    patient_list(rows, subject_labels(actor, "Patients"), key=f"{len(rows)} rows")
preload_charts_and_tables()
