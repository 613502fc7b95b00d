"""Finding or starting the stored subject and visit that a shot belongs to."""

import datetime as dt

from sqlalchemy import select

from aocore.io.names import Patient
from aocore.io.placements import FilePlacement
from aocore.io.sittings import (
    NEXT_SHOT_GAP,
    SITTING_GAP,
    folder_key,
    has_folder_named_as_shot,
    patients_folder,
    sitting_to_join,
)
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
def visit_for(actor: Actor, patient: Patient, eye: str, taken_at: dt.datetime) -> int:
    """Return a patient's visit, made if need be. Call it in the write that adds the shot."""
    day = taken_at.date()
    with actor.store.write():
        return subjects.ensure_visit(actor, subject_for(actor, patient, day), eye, day).id


@runs(Permission.IMPORT)
def sitting_for(actor: Actor, place: FilePlacement) -> int:
    """Return the unassigned sitting that a shot continues, or a new one."""
    folder, gap = patients_folder(place), SITTING_GAP
    if has_folder_named_as_shot(place):
        folder, gap = folder.parent, NEXT_SHOT_GAP
    key = folder_key(folder)
    is_open = Visit.subject_id.is_(None) & Visit.id.not_in(select(SignOff.visit_id))
    query = select(Image.taken_at, Visit, is_open).join(Visit).where(Visit.date == place.day)
    with actor.store.write() as db:
        shots = [
            (time, visit.eye, visit if its_open and visit.folder_key == key else None)
            for time, visit, its_open in db.execute(query.order_by(Image.id))
            if time
        ]
        sitting = sitting_to_join(place.eye, place.taken_at, shots, gap)
        if sitting is None:
            sitting = subjects.add_visit(actor, None, place.eye, place.day)
            sitting.folder_key = key
        return sitting.id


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


def _identity(patient: Patient, subject_id: int | None = None) -> Identity:
    parts = {name: value or None for name, value in vars(patient).items()}
    return Identity(subject_id=subject_id, **parts)
