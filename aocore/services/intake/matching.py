"""Which subject and visit a shot belongs to. Two patients are never joined on a guess."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from aocore.io.names import Patient
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.patients import subjects
from aocore.store.tables import Identity, Image, Visit

# Shots of one eye follow within a few minutes; seating the next patient takes longer.
SITTING_GAP = dt.timedelta(minutes=15)

_Key = tuple[str, str, dt.date | None]


@dataclass
class Roster:
    """Each subject's spellings as (ID, name, birth date), and the days they were seen."""

    spellings: dict[int, set[_Key]] = field(default_factory=lambda: defaultdict(set))
    days: set[tuple[int, dt.date]] = field(default_factory=set)

    @classmethod
    def load(cls, db: Session) -> Self:
        roster = cls(
            days={(s, day) for s, day in db.execute(select(Visit.subject_id, Visit.date)) if s}
        )
        for row in db.scalars(select(Identity)):
            roster.spellings[row.subject_id].add(_key(patient_of(row)))
        return roster

    def find(self, patient: Patient, day: dt.date) -> int | None:
        """The one subject who must be this patient.

        That takes the same ID, or the same name and birth date, with nothing that differs. A bare
        name identifies someone for one day only.
        """
        key = _key(patient)
        has_id, _, has_birth_date = key
        same = [subject for subject, known in self.spellings.items() if key in known]
        if not (has_id or has_birth_date):
            return min((subject for subject in same if (subject, day) in self.days), default=None)
        if same:
            return min(same)
        fitting = [subject for subject, known in self.spellings.items() if _must_be(key, known)]
        return fitting[0] if len(fitting) == 1 else None

    def note(self, subject_id: int, patient: Patient, day: dt.date) -> bool:
        """Remember that a subject was seen under this spelling; true if the spelling is new."""
        is_new = _key(patient) not in self.spellings[subject_id]
        self.spellings[subject_id].add(_key(patient))
        self.days.add((subject_id, day))
        return is_new

    def doubt(self, subject_id: int) -> str:
        """Why this subject may be the same person as another, or an empty string."""
        ids, names, _ = _known_values(self.spellings[subject_id])
        for other, known in self.spellings.items():
            if other != subject_id:
                if any(key[0] in ids for key in known):
                    return "Another subject has this ID, with another name or birth date."
                if any(key[1] in names and not (ids and key[0]) for key in known):
                    return "Another subject has this name, and no ID shows them to be one person."
        return ""


@runs(Permission.IMPORT)
def visit_for(actor: Actor, patient: Patient | None, eye: str, taken_at: dt.datetime) -> int:
    """The visit for a shot, made if need be. Call it in the write that adds the shot."""
    day = taken_at.date()
    with actor.store.write() as db:
        if patient is None:
            return _sitting_for(actor, db, eye, taken_at)
        roster = Roster.load(db)
        subject_id = roster.find(patient, day)
        if subject_id is None:
            subject_id = subjects.create_subject(actor, _identity(patient)).id
        elif roster.note(subject_id, patient, day):
            db.add(_identity(patient, subject_id))
        visit = subjects.ensure_visit(actor, subject_id, eye, day)
        if visit.age is None:
            visit.age = subjects.age_on(day, patient.birth_date)
        return visit.id


def sitting_to_join(
    eye: str, taken_at: dt.datetime, shots: Iterable[tuple[dt.datetime, str, int | None]]
) -> int | None:
    """The unassigned sitting that a shot continues, given other shots as (time, eye, sitting).

    A gap ends a sitting, and so does a shot of the other eye or of a named patient.
    """
    near = [shot for shot in shots if abs(shot[0] - taken_at) <= SITTING_GAP]
    for time, its_eye, sitting in sorted(near, key=lambda shot: abs(shot[0] - taken_at)):
        if sitting is not None and its_eye == eye:
            start, end = sorted((time, taken_at))
            if not any(start < other < end for other, _, _ in near):
                return sitting
    return None


def _sitting_for(actor: Actor, db: Session, eye: str, taken_at: dt.datetime) -> int:
    rows = db.execute(
        select(Image.taken_at, Visit.eye, Visit.id, Visit.subject_id)
        .join(Visit)
        .where(Visit.date == taken_at.date())
        .order_by(Image.id)
    )
    shots = [(time, e, None if subject else visit) for time, e, visit, subject in rows if time]
    sitting = sitting_to_join(eye, taken_at, shots)
    return sitting or subjects.add_visit(actor, None, eye, taken_at.date()).id


def _key(patient: Patient) -> _Key:
    return patient.patient_id.casefold(), patient.name_key, patient.birth_date


def _known_values(spellings: set[_Key]) -> list[set[object]]:
    return [{key[part] for key in spellings if key[part]} for part in range(3)]


def _must_be(key: _Key, spellings: set[_Key]) -> bool:
    pairs = list(zip(key, _known_values(spellings), strict=True))
    if any(value and known and value not in known for value, known in pairs):
        return False
    same_id, same_name, same_birth_date = (value in known for value, known in pairs)
    return same_id or (same_name and same_birth_date)


def patient_of(row: Identity) -> Patient:
    return Patient(row.last_name or "", row.first_name or "", row.patient_id or "", row.birth_date)


def _identity(patient: Patient, subject_id: int | None = None) -> Identity:
    return Identity(subject_id=subject_id, **{k: v or None for k, v in vars(patient).items()})
