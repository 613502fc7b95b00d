from functools import partial

import streamlit as st

from aocore.services.studies import study_setup
from aocore.ui.common.confirmation import confirm_button, show_done
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import job_progress
from aocore.ui.studies import study_widgets

actor = current_actor()
st.title("Grading studies")
st.caption(
    "Masked graders judge the same windows. What they settle on tests the model, and tunes it."
)
show_done()

count = len(study_setup.list_studies(actor))
# A new key closes the fold once it has made a study.
with st.expander("Start a study", expanded=not count, key=f"study number {count + 1}"):
    if started := study_widgets.new_study_form(actor):
        st.query_params["study"] = str(started)
        st.rerun()
if not count:
    st.stop()

study_id = study_widgets.choose_study(actor)
status = study_setup.study_status(actor, study_id)
overview = st.container()  # Filled last, so that it shows what the forms have just changed.
with st.expander("Change the graders"):
    study_widgets.graders_form(actor, status)
with st.expander("Grades made elsewhere", expanded=status.panel.empty):
    study_widgets.sheet_form(actor, status)
status = study_setup.study_status(actor, study_id)
with overview:
    if not status.prepared and not job_progress(actor, status.study.job_id).busy:
        st.warning("Some windows have not been cut out, or measured with this release's networks.")
        st.button("Prepare them", on_click=study_setup.prepare_again, args=(actor, study_id))
    study_widgets.study_progress(status)
    study_widgets.next_step(status)
if not status.has_grades:
    confirm_button(
        "Delete this study",
        f"Delete the study “{status.study.name}”? Nobody has graded in it.",
        partial(study_setup.delete_study, actor, study_id),
        key="delete study",
        done="The study was deleted.",
        then=st.query_params.clear,
        help="Possible until its first grade.",
    )
