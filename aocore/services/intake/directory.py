"""The subjects and visits that an import can reach: those stored, and those it would add."""

import datetime as dt
from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import select

from aocore.io.names import Patient
from aocore.io.sittings import UnnamedSitting
from aocore.services.auth.access import Actor
from aocore.services.intake.matching import subjects_known_to
from aocore.services.intake.roster import Roster
from aocore.store.sign_off_tables import SignOff
from aocore.store.tables import Subject, Visit


class VisitKey(NamedTuple):
    """A visit, stored or not. A subject who is not stored yet has a negative id.

    Without a subject, `sitting` is the id of a stored sitting, or a sitting that is not stored yet.
    """

    subject: int | None
    eye: str
    day: dt.date
    sitting: int | UnnamedSitting | None = None


class Directory:
    """One reading of the store, to which a plan adds the subjects and visits that it foresees."""

    def __init__(self, actor: Actor) -> None:
        self._known_subjects = subjects_known_to(actor)
        with actor.store.read() as db:
            self.roster = Roster.load(db)
            subjects = db.execute(select(Subject.id, Subject.code, Subject.trial_id)).all()
            self.stored = {key_of(visit): visit for visit in db.scalars(select(Visit))}
            signed_off = set(db.scalars(select(SignOff.visit_id)))
        self.key_by_id = {visit.id: key for key, visit in self.stored.items()}
        self.signed_off = {self.key_by_id[visit_id] for visit_id in signed_off}
        self.codes = {row.id: row.code for row in subjects}
        self.trial_ids = {row.id: row.trial_id for row in subjects if row.trial_id}
        self._by_pseudonym = {("study_code", row.code.casefold()): row.id for row in subjects}
        for subject_id, trial_id in self.trial_ids.items():
            self._by_pseudonym["trial_id", trial_id.casefold()] = subject_id
        self.visits_of: dict[int | None, set[VisitKey]] = defaultdict(set)
        for key in self.stored:
            self.visits_of[key.subject].add(key)
        self._new_subjects = 0

    def may_know(self, subject: int | None) -> bool:
        """Say whether this person may learn which patient a subject is."""
        is_stored = subject is not None and subject > 0
        return not is_stored or self._known_subjects is None or subject in self._known_subjects

    def expect(self, patient: Patient, eye: str, day: dt.date) -> VisitKey:
        """Return the visit that a patient's file would join, adding it and its subject if new."""
        subject = self.roster.find(patient, day)
        if subject is None:
            self._new_subjects += 1
            subject = -self._new_subjects
        self.roster.note(subject, patient, day)
        key = VisitKey(subject, eye, day)
        self.visits_of[subject].add(key)
        return key

    def with_trial_id(self, trial_id: str) -> int | None:
        return self._by_pseudonym.get(("trial_id", trial_id.casefold()))

    def subjects_named(self, named_by: str, name: str) -> tuple[set[int], bool]:
        """Return the subjects whom a sheet's row may mean, and whether by their patient ID.

        A trial ID that nobody has yet is tried as a patient ID: trials type it at the camera.
        """
        if subject := self._by_pseudonym.get((named_by, name.casefold())):
            return {subject}, False
        return set() if named_by == "study_code" else self.roster.with_id(name), True

    def days_imaged(self, named_by: str, name: str) -> set[dt.date]:
        subjects, by_patient_id = self.subjects_named(named_by, name)
        allowed = filter(self.may_know, subjects) if by_patient_id else subjects
        return {key.day for subject in allowed for key in self.visits_of[subject]}


def key_of(visit: Visit) -> VisitKey:
    return VisitKey(visit.subject_id, visit.eye, visit.date, None if visit.subject_id else visit.id)
