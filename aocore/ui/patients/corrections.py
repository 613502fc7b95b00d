"""The forms that correct a record: who a subject is, whose a visit is, merging and erasing."""

from functools import partial

import streamlit as st

from aocore.services.analyse import images
from aocore.services.auth.access import Actor
from aocore.services.patients import records, subjects
from aocore.store.swap import set_aside_by_recoveries
from aocore.store.tables import Identity, Image, Subject, Visit
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.ui.patients.factor_inputs import date_input, eye_input, identity_inputs

_NEW_SUBJECT = 0


def finish(message: str, visit_id: int | None = None) -> None:
    """Show the page afresh, on that visit or the same subject, with word of what was done."""
    st.session_state.done = message
    if visit_id:
        st.query_params.from_dict({"visit": str(visit_id)})
    st.rerun()


def identity_form(actor: Actor, subject_id: int, visit_id: int | None) -> None:
    stored = subjects.list_identities(actor, "Subjects", subject_id) or [Identity()]
    held_back = f"identity held back {subject_id}"
    with st.form(f"identity {subject_id}", border=False):
        typed = [
            identity_inputs(
                row, f"identity {subject_id} {n} {hash(subjects.describe_identity(row))}"
            )
            for n, row in enumerate(stored)
        ]
        st.caption(
            "Each row is a spelling by which imports know this subject. The first is the one "
            "that is shown, and an empty one goes."
        )
        is_sent = st.form_submit_button("Save identity")
    if not (is_sent or st.session_state.get(held_back)):
        return
    warning = st.session_state[held_back] = subjects.identity_warning(actor, typed, subject_id)
    if warning:
        st.warning(f"Not saved yet. {escape(warning)}")
        confirm_button(
            "Save it anyway",
            f"Save this subject as {subjects.describe_identity(typed[0])}? {warning}",
            partial(subjects.set_identities, actor, subject_id, typed),
            key="shared patient ID",
            done="The identity is saved.",
            then=partial(_forget_and_show, subject_id, visit_id),
        )
    elif is_sent:
        subjects.set_identities(actor, subject_id, typed)
        finish("The identity is saved.", visit_id)


def move_form(actor: Actor, visit: Visit, labels: dict[int, str]) -> None:
    key = f"move {visit.id} {visit.subject_id}"
    choices = {_NEW_SUBJECT: "New subject", **labels}
    whose, side, day = st.columns([2, 1, 1])
    index = list(choices).index(visit.subject_id) if visit.subject_id else None
    subject_id = whose.selectbox(
        "It belongs to", list(choices), index, choices.__getitem__, key=f"{key} subject"
    )
    with side:
        eye = eye_input(visit.eye, key) or visit.eye
    with day:
        date = date_input("Visit date", visit.date, key) or visit.date
    keep = st.checkbox("Its factors are right for that subject and eye, so keep them", key=key)
    if subject_id is None or (subject_id, eye, date) == (visit.subject_id, visit.eye, visit.date):
        st.caption("Choose the subject, eye and date that this visit belongs to.")
        st.button("Move the visit", disabled=True)
        return
    moved_ids: list[int] = []  # Joining another visit gives it that visit's id.

    def move() -> None:
        if subject_id == _NEW_SUBJECT:
            moved_ids.append(records.move_to_new_subject(actor, visit.id, eye, date, keep))
        else:
            moved_ids.append(records.move_visit(actor, visit.id, subject_id, eye, date, keep))

    before = labels.get(visit.subject_id or 0, "nobody yet")
    confirm_button(
        "Move the visit",
        f"Move the visit of {before}, {visit.eye}, {visit.date} to {choices[subject_id]}, {eye}, "
        f"{date}? If there is already such a visit, the two become one.",
        move,
        key="move",
        done="The visit is moved.",
        then=lambda: _forget_and_show(None, moved_ids[0]),
    )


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
        then=partial(_forget_and_show, kept_id),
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
        f"{target}: its pixels, results and grades go for good. {_what_erasing_reaches(actor)}",
        partial(records.erase, actor, table, row_id),
        key="erase",
        done=partial(_say_erased, target),
        type_to_confirm=code,
        then=partial(_forget_and_show, None if table is Subject else subject_id, visit_that_stays),
    )


def _what_erasing_reaches(actor: Actor) -> str:
    said = "Earlier backups still hold them, but recovering from one erases them again."
    if set_aside := [path.name for path in set_aside_by_recoveries(actor.store.folder)]:
        said += f" What a recovery set aside is deleted too, whole: {', '.join(set_aside)}."
    return said


def _say_erased(target: str, is_finished: bool) -> str:
    if is_finished:
        return f"Erased: {target}."
    return (
        f"Erased: {target}. A running backup or another program still holds some of its files. "
        "aocore deletes them as soon as it can; the Backups page warns until then."
    )


def _forget_and_show(subject_id: int | None, visit_id: int | None = None) -> None:
    """Drop what this tab remembers of a changed record, and show that subject or visit."""
    st.session_state.clear()
    ids = {"subject": subject_id, "visit": visit_id}
    st.query_params.from_dict({name: str(its_id) for name, its_id in ids.items() if its_id})
