"""Saving analysed images to a subject and visit."""

import datetime as dt
from collections.abc import Mapping

import streamlit as st

from aocore.errors import InputError
from aocore.io.names import Patient
from aocore.services.auth.access import Actor, Permission
from aocore.services.intake import uploads
from aocore.store.tables import Image
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import showing_errors, subject_labels
from aocore.ui.patients.factor_inputs import date_input, eye_input, factor_inputs, identity_inputs

_NEW_SUBJECT = 0


def save_form(
    actor: Actor,
    image: Image,
    unsaved: Mapping[Image, str],
    patients: Mapping[int, Patient | None],
) -> None:
    """Show the form, filled in from the image's file name and with the shots that match it."""
    key, patient = f"save {image.id}", patients.get(image.id)
    day = image.taken_at.date() if image.taken_at else None
    alike = [
        other.id
        for other in unsaved
        if other.id == image.id
        or (patient and patients.get(other.id) == patient and _sitting(other) == _sitting(image))
    ]
    known = uploads.known_subject(actor, patient, day) if patient and day else None
    choices = {_NEW_SUBJECT: "New subject", **subject_labels(actor, "Analyse")}
    subject_id = st.selectbox(
        "Subject",
        list(choices),
        list(choices).index(known or _NEW_SUBJECT),
        choices.__getitem__,
        key=f"{key} subject",
    )
    with st.form(key, border=False, enter_to_submit=False):
        identity = None
        if subject_id == _NEW_SUBJECT and actor.can(Permission.VIEW_IDENTITY):
            identity = identity_inputs(patient or Patient(), key)
            st.caption("These are optional. They are kept apart from results, and never exported.")
        names = {other.id: name for other, name in unsaved.items()}
        left, middle, right = st.columns(3)
        with left:
            eye = eye_input(image.eye, key)
        with middle:
            date = date_input("Visit date", day or dt.date.today(), key)
        image_ids = right.multiselect("Images", list(names), alike, names.__getitem__)
        factors = factor_inputs({}, key)
        if st.form_submit_button("Save", type="primary"):
            with showing_errors():
                if eye is None or date is None:
                    raise InputError("Choose the eye and the date of the visit.")
                subject = subject_id or identity
                named = {image_id: patients.get(image_id) for image_id in image_ids}
                if _are_accepted(uploads.save_warnings(actor, named, subject, eye, date), key):
                    uploads.save_to_visit(actor, image_ids, subject, eye, date, factors)
                    st.rerun()


def _are_accepted(warnings: list[str], key: str) -> bool:
    """Show the warnings, and say whether the person has ticked these very ones."""
    for warning in warnings:
        st.warning(escape(warning))
    return not warnings or st.checkbox(
        "I have checked this. Tick, then press Save again.", key=f"{key} {warnings}"
    )


def _sitting(image: Image) -> tuple[str | None, dt.date | None]:
    return image.eye, image.taken_at.date() if image.taken_at else None
