"""The forms that correct a record: who a subject is, whose a visit is, merging and erasing."""

from functools import partial

import streamlit as st

from aocore.errors import InputError
from aocore.services.analyse import images
from aocore.services.auth.access import Actor
from aocore.services.patients import records, subjects
from aocore.store.tables import Identity, Image, Subject, Visit
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.widgets import showing_errors
from aocore.ui.patients.factor_inputs import date_input, eye_input, identity_inputs

_NEW_SUBJECT = 0


def finish(message: str, visit_id: int | None = None) -> None:
    """Show the page afresh, on that visit, with word of what was done."""
    st.session_state.done = message
    st.query_params.from_dict({"visit": str(visit_id)} if visit_id else {})
    st.rerun()


def identity_form(actor: Actor, subject_id: int, visit_id: int | None) -> None:
    stored = subjects.list_identities(actor, "Subjects", subject_id) or [Identity()]
    with st.form(f"identity {subject_id}", border=False):
        typed = [
            identity_inputs(
                row, f"identity {subject_id} {n} {hash(subjects.describe_identity(row))}"
            )
            for n, row in enumerate(stored)
        ]
        st.caption("Each row is a spelling by which imports know this subject. An empty one goes.")
        if st.form_submit_button("Save identity"):
            subjects.set_identities(actor, subject_id, typed)
            finish("The identity is saved.", visit_id)


def move_form(actor: Actor, visit: Visit, labels: dict[int, str]) -> None:
    key = f"move {visit.id}"
    choices = {_NEW_SUBJECT: "New subject", **labels}
    with st.form(key, border=False, enter_to_submit=False):
        whose, side, day = st.columns([2, 1, 1])
        index = list(choices).index(visit.subject_id) if visit.subject_id else None
        subject_id = whose.selectbox("It belongs to", list(choices), index, choices.__getitem__)
        with side:
            eye = eye_input(visit.eye, key)
        with day:
            date = date_input("Visit date", visit.date, key)
        keep = st.checkbox("Its factors are right for that subject and eye, so keep them")
        st.caption("If that subject has a visit of the same eye and date, the two become one.")
        if st.form_submit_button("Move the visit"):
            with showing_errors():
                if subject_id is None:
                    raise InputError("Choose the subject that this visit belongs to.")
                subject_id = subject_id or subjects.create_subject(actor).id
                moved_id = records.move_visit(actor, visit.id, subject_id, eye, date, keep)
                finish("The visit is moved.", moved_id)


def merge_form(actor: Actor, subject_id: int, labels: dict[int, str]) -> None:
    others = [other for other in labels if other != subject_id]
    kept_id = st.selectbox(
        "This subject is the same person as",
        others,
        None,
        labels.__getitem__,
        key=f"merge {subject_id}",
    )
    if kept_id is None:
        st.caption("Choose the subject to keep. All visits move there, and its study code stays.")
        st.button("Merge the subjects", disabled=True)
        return
    confirm_button(
        "Merge the subjects",
        f"Merge {labels[subject_id]} into {labels[kept_id]}? All visits move to the second, "
        "whose study code is kept. This cannot be undone.",
        partial(records.merge_subjects, actor, subject_id, kept_id),
        key="merge",
        done="The subjects are merged.",
        then=partial(_forget_and_show, actor, kept_id),
    )


def erase_form(actor: Actor, visit: Visit | None, subject_id: int | None, code: str) -> None:
    targets: dict[str, tuple[type[Subject | Visit | Image], int]] = {}
    if subject_id:
        targets[f"Subject {code}, with every visit"] = (Subject, subject_id)
    if visit:
        whose = f"{code}, {visit.eye}, {visit.date}"
        targets[f"The visit of {whose}, with its images"] = (Visit, visit.id)
        for image in images.visit_images(actor, visit.id):
            targets[f"{image.label} of {whose}"] = (Image, image.id)
    key = f"erase {subject_id} {visit and visit.id} {len(targets)}"
    target = st.selectbox("What to erase", list(targets), None, key=key)
    if target is None:
        st.button("Erase for good", disabled=True)
        return
    table, row_id = targets[target]
    visit_that_stays = visit.id if visit and table is Image else None
    confirm_button(
        "Erase for good",
        f"{target}: its pixels, results and grades go for good. Earlier backups still hold them, "
        "but recovering from one erases them again.",
        partial(records.erase, actor, table, row_id),
        key="erase",
        done=f"Erased: {target}.",
        type_to_confirm=code,
        then=partial(_forget_and_show, actor, subject_id, visit_that_stays),
    )


def _forget_and_show(actor: Actor, subject_id: int | None, visit_id: int | None = None) -> None:
    """Drop what this tab remembers of a record that is gone, and stay with the same patient."""
    st.session_state.clear()
    if visit_id is None and subject_id is not None:
        visits = subjects.list_visits(actor)
        visit_id = next(iter(visits.index[visits["subject_id"].isin([subject_id])]), None)
    st.query_params.from_dict({"visit": str(visit_id)} if visit_id else {})
