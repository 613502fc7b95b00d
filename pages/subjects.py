"""One patient's record: their visits and factors, and the correction of mistakes."""

import streamlit as st

from aocore.errors import InputError
from aocore.services.analyse import images
from aocore.services.auth.access import Permission
from aocore.services.patients import subjects
from aocore.ui.common.confirmation import show_done
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import job_progress, link_to, subject_labels
from aocore.ui.patients import corrections, record_view

actor = current_actor()
notice = "No patient is chosen."
try:
    subject, visit = record_view.asked_record(actor)
except InputError as error:
    subject, visit, notice = None, None, str(error)
if subject is None and visit is None:
    st.title("Patient record")
    show_done()
    st.info(escape(notice))
    link_to("patients", "Choose a patient")
    st.stop()

record_view.show_who(actor, subject)
show_done()
if subject:
    visit = record_view.choose_visit(actor, subject, visit)
named = {"subject": subject, "visit": visit}
st.query_params.from_dict({name: str(row.id) for name, row in named.items() if row})

if visit:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{subjects.EYES[visit.eye]} · {visit.date}**")
        if its_images := images.visit_images(actor, visit.id):
            link_to("visit", "Open the visit", visit=visit.id)
            if subject:
                link_to("follow_up", "Follow this eye", visit=visit.id)
            link_to("analyse", "See its images", image=its_images[0].id)
    job_progress(actor, visit_id=visit.id)

may_correct = actor.can(Permission.CORRECT_RECORDS)
labels = subject_labels(actor, "the patient record") if may_correct else {}
offered = {
    "Assign to a subject": may_correct and not subject,
    "Factors": visit,
    "Trial data": subject,
    "Identity": may_correct and subject,
    "Move": may_correct and subject and visit,
    "Merge": may_correct and subject and len(labels) > 1,
    "Erase": actor.can(Permission.ERASE),
}
names = [name for name, is_offered in offered.items() if is_offered]
for name, tab in zip(names, st.tabs(names), strict=True):
    with tab:
        if name == "Factors" and visit:
            record_view.factors_form(actor, visit)
        elif name == "Trial data" and subject:
            record_view.trial_form(actor, subject, visit)
        elif name == "Identity" and subject:
            corrections.identity_form(actor, subject.id, visit.id if visit else None)
        elif name == "Merge" and subject:
            corrections.merge_form(actor, subject.id, labels)
        elif name == "Erase":
            code = subject.code if subject else "unassigned"
            corrections.erase_form(actor, visit, subject.id if subject else None, code)
        elif visit:
            corrections.move_form(actor, visit, labels)
