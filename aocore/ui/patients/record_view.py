"""The parts of one patient's record: who they are, their visits, and one visit's factors."""

import re
from typing import Any

import pandas as pd
import streamlit as st

from aocore.services.auth.access import Actor, Permission
from aocore.services.patients import study_data, subjects
from aocore.store.tables import Subject, Visit
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import showing_errors
from aocore.ui.patients import corrections
from aocore.ui.patients.factor_inputs import factor_inputs

_ROW_HEIGHT_PX = 33
_VISIT_COLUMNS: dict[str, Any] = {
    "date": st.column_config.DateColumn("Date", format="YYYY-MM-DD"),
    "eye": "Eye",
    "label": "Label",
    "images": "Images",
    "group": "Group",
    **{name: factor.label for name, factor in subjects.FACTORS.items()},
}


def asked_record(actor: Actor) -> tuple[Subject | None, Visit | None]:
    """Return the subject and the visit that the address names. A sitting has no subject."""
    visit_id, subject_id = _id_in_address("visit"), _id_in_address("subject")
    visit = subjects.get_visit(actor, visit_id) if visit_id else None
    if visit:
        subject_id = visit.subject_id
    return subjects.get_subject(actor, subject_id) if subject_id else None, visit


def show_who(actor: Actor, subject: Subject | None) -> None:
    if subject is None:
        st.title("Unassigned sitting")
        st.caption("Its files named no patient. It counts for nobody until it is assigned.")
        return
    st.title(subject.code)
    parts = [f"Trial ID {subject.trial_id}"] if subject.trial_id else []
    if actor.can(Permission.VIEW_IDENTITY):
        shown = subjects.shown_identities(actor, "the patient record", subject.id)
        parts = [*map(subjects.describe_identity, shown.values()), *parts]
    if parts:
        st.markdown(f"**{escape(' · '.join(parts))}**")


def choose_visit(actor: Actor, subject: Subject, asked: Visit | None) -> Visit | None:
    """List a subject's visits, newest first, and return the one that is selected."""
    visits = subjects.list_visits(actor, subject.id)
    if visits.empty:
        st.info("This subject has no visits.")
        return None
    columns = [name for name in _VISIT_COLUMNS if name != "label" or visits["label"].notna().any()]
    position = list(visits.index).index(asked.id) if asked else 0
    # The table keeps its selection by position, so it starts afresh whenever its rows change.
    table = st.dataframe(
        visits[columns],
        column_config=_VISIT_COLUMNS,
        hide_index=True,
        placeholder="",
        height=min(7, len(visits)) * _ROW_HEIGHT_PX + 37,
        row_height=_ROW_HEIGHT_PX,
        on_select="rerun",
        selection_mode="single-row-required",
        selection_default={"selection": {"rows": [position]}},
        key=f"visits {list(visits.index)}",
    )
    return subjects.get_visit(actor, int(visits.index[table.selection.rows[0]]))


def factors_form(actor: Actor, visit: Visit) -> None:
    with st.form(f"factors {visit.id}", border=False):
        values = factor_inputs(vars(visit), f"visit {visit.id}")
        if st.form_submit_button("Save factors", type="primary"):
            with showing_errors():
                subjects.set_factors(actor, visit.id, values)
                corrections.finish("The factors are saved.", visit.id)


def trial_form(actor: Actor, subject: Subject, visit: Visit | None) -> None:
    """Edit the trial ID and the visit's label, and show the columns that sheets have brought."""
    typed, kept = st.columns(2, gap="large")
    label_before = visit.label or "" if visit else ""
    with typed, st.form(f"trial {subject.id} {visit and visit.id}", border=False):
        trial_id = st.text_input("Trial ID", subject.trial_id or "", autocomplete="off")
        label = st.text_input("Visit label", label_before, autocomplete="off", disabled=not visit)
        if st.form_submit_button("Save"):
            with showing_errors():
                if trial_id != (subject.trial_id or ""):
                    study_data.set_trial_id(actor, subject.id, trial_id)
                if visit and label != label_before:
                    study_data.set_label(actor, visit.id, label)
                st.session_state.done = "The trial ID and the label are saved."
                st.rerun()
    with kept:
        if values := study_data.own_values(actor, subject.id, visit.id if visit else None):
            table = pd.DataFrame(values.items(), columns=["Your own column", "Value"])
            st.dataframe(table, hide_index=True)
        st.caption("A subject sheet's other columns show here. Import it again to correct them.")


def _id_in_address(name: str) -> int | None:
    text = st.query_params.get(name, "")
    return int(text) if re.fullmatch("[0-9]{1,15}", text) else None
