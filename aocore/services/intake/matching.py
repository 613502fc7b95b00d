"""Finding or starting the stored subject and visit that a shot belongs to."""

import datetime as dt

from sqlalchemy import select
from sqlalchemy.orm import Session

from aocore.io.names import Patient
from aocore.io.sittings import NEXT_SHOT_GAP, sitting_to_join
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.intake.roster import Roster
from aocore.services.patients import subjects
from aocore.store.sign_off_tables import SignOff
from aocore.store.tables import AuditEntry, Identity, Image, Subject, Visit


@runs(Permission.IMPORT)
def subject_for(actor: Actor, patient: Patient, day: dt.date) -> int:
    """Return the subject who must be this patient, or a new one. A new spelling is kept."""
    with actor.store.write() as db:
        roster = Roster.load(db, only=(patient, day))
        subject_id = roster.find(patient, day)
        if subject_id is None:
            return subjects.create_subject(actor, _identity(patient)).id
        if roster.note(subject_id, patient, day):
            db.add(_identity(patient, subject_id))
            for visit in db.scalars(select(Visit).filter_by(subject_id=subject_id, age=None)):
                visit.age = subjects.age_on(visit.date, patient.birth_date)
        return subject_id


@runs(Permission.IMPORT)
def visit_for(
    actor: Actor,
    patient: Patient | None,
    eye: str,
    taken_at: dt.datetime,
    folder_key: str | None = None,
) -> int:
    """Return a shot's visit, made if need be. Call it in the write that adds the shot.

    Without a patient that is an unassigned sitting, and `folder_key` says where the shot lay.
    """
    day = taken_at.date()
    with actor.store.write() as db:
        if patient is None:
            return _sitting_for(actor, db, eye, taken_at, folder_key)
        return subjects.ensure_visit(actor, subject_for(actor, patient, day), eye, day).id


@reads(Permission.VIEW_IDENTITY)
def other_patient_warning(call: Call, patient: Patient | None, subject_id: int) -> str:
    """Warn if a file that is named for this patient is about to go to someone else."""
    if patient is None or not Roster.load(call.db).contradicts(subject_id, patient):
        return ""
    code = call.get(Subject, subject_id).code
    return f"The file is named for a patient whose name, ID or birth date is not that of {code}."


@reads(Permission.IMPORT)
def subjects_known_to(call: Call) -> set[int] | None:
    """Return the subjects whose identity this person knows, having added them; None for all."""
    if call.can(Permission.VIEW_IDENTITY):
        return None
    added = select(AuditEntry.about).filter_by(actor=call.name, action=subjects.ADDED_A_SUBJECT)
    return set(call.db.scalars(select(Subject.id).where(Subject.code.in_(added))))


def _sitting_for(
    actor: Actor, db: Session, eye: str, taken_at: dt.datetime, folder_key: str | None
) -> int:
    is_open = Visit.subject_id.is_(None) & Visit.id.not_in(select(SignOff.visit_id))
    query = select(Image.taken_at, Visit, is_open).join(Visit).where(Visit.date == taken_at.date())
    rows = db.execute(query.order_by(Image.id)).all()
    shots = [
        (time, visit.eye, visit if its_open else None) for time, visit, its_open in rows if time
    ]
    sitting = sitting_to_join(eye, taken_at, shots)
    if sitting is None or sitting.folder_key != folder_key:
        # One shot does not show whether its folder is a patient's or its own.
        sitting = sitting_to_join(eye, taken_at, shots, NEXT_SHOT_GAP)
    if sitting is None:
        sitting = subjects.add_visit(actor, None, eye, taken_at.date())
        sitting.folder_key = folder_key
    return sitting.id


def _identity(patient: Patient, subject_id: int | None = None) -> Identity:
    parts = {name: value or None for name, value in vars(patient).items()}
    return Identity(subject_id=subject_id, **parts)
