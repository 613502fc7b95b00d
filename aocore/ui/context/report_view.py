"""Making a visit's report."""

import streamlit as st

from aocore.services.auth.access import Actor, Permission
from aocore.services.context.reports import LONGEST_COMMENT, visit_report
from aocore.services.visits.visit_state import VisitState, visit_state
from aocore.ui.common.widgets import download, showing_errors


def report_button(actor: Actor, state: VisitState) -> None:
    """It waits for the visit's results, whose arrival would close the dialog and lose a comment."""
    if actor.can(Permission.EXPORT) and st.button(
        "Report", key=f"report {state.visit.id}", disabled=bool(state.lag), help=state.lag
    ):
        _ask_and_make(actor, state.visit.id)


@st.dialog("Report")
def _ask_and_make(actor: Actor, visit_id: int) -> None:
    # A form, since a plain download button could be pressed before the comment had been sent.
    questions = st.empty()
    with questions.form(f"report of {visit_id}", border=False):
        comment = st.text_area(
            "Comment",
            max_chars=LONGEST_COMMENT,
            placeholder="Optional. It is printed under your name, and is not stored.",
        )
        with_name = actor.can(Permission.VIEW_IDENTITY) and st.checkbox("Print the patient's name")
        is_asked = st.form_submit_button("Make the report")
    if not is_asked:
        return
    with showing_errors():
        with st.spinner("Making the report"):
            pdf = visit_report(actor, visit_id, comment, with_name)
        state = visit_state(actor, visit_id)
        file_name = f"aocore-visit-{visit_id}-{state.code or 'unassigned'}-{state.visit.eye}.pdf"
        questions.empty()  # Changing an answer now would not change the file.
        st.write(f"The report is ready, {'with' if with_name else 'without'} the patient's name.")
        download("Download PDF", pdf, file_name, type="primary")
