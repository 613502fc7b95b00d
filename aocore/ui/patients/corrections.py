"""The forms that correct a record: who a subject is, whose a visit is, merging and erasing."""

import streamlit as st

from aocore.errors import InputError
from aocore.services.analyse import images
from aocore.services.auth.access import Actor
from aocore.services.patients import records, subjects
from aocore.store.tables import Identity, Image, Subject, Visit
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
    with st.form(f"merge {subject_id}", border=False):
        kept_id = st.selectbox(
            "This subject is the same person as", others, None, labels.__getitem__
        )
        st.caption("All visits move to the subject chosen here, whose study code is kept.")
        if st.form_submit_button("Merge the subjects") and kept_id:
            with showing_errors():
                records.merge_subjects(actor, subject_id, kept_id)
                finish("The subjects are merged.")


def erase_form(actor: Actor, visit: Visit | None, subject_id: int | None, code: str) -> None:
    targets: dict[str, tuple[type[Subject | Visit | Image], int]] = {}
    if subject_id:
        targets[f"Subject {code}, with every visit"] = (Subject, subject_id)
    if visit:
        targets["This visit, with its images"] = (Visit, visit.id)
        for image in images.visit_images(actor, visit.id):
            targets[image.label] = (Image, image.id)
    with st.form(f"erase {subject_id} {visit and visit.id}", border=False, clear_on_submit=True):
        left, right = st.columns(2)
        target = left.selectbox("What to erase", list(targets), None)
        typed = right.text_input(f"Type {code} to confirm", autocomplete="off")
        st.caption("Pixels, results and grades go for good. Backups made earlier still hold them.")
        if st.form_submit_button("Erase for good"):
            if target is None or typed.strip().casefold() != code.casefold():
                st.error(f"Nothing was erased. Choose what to erase, and type {code}.")
                return
            records.erase(actor, *targets[target])
            st.session_state.clear()
            finish(f"Erased: {target}.")
