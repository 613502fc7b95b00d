"""Which subject a patient's name, ID and birth date mean. Nobody is joined on a guess."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple, Self

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from aocore.io.names import Patient, plain_spelling
from aocore.store.tables import Identity, Visit

_NOBODY: frozenset[int] = frozenset()


class Spelling(NamedTuple):
    """What is compared of a patient. Any part may be empty."""

    patient_id: str
    name: str
    birth_date: dt.date | None

    @classmethod
    def of(cls, patient: Patient) -> Self:
        # Accents are often left off, but with nothing else to go by they may tell people apart.
        is_bare_name = not (patient.patient_id or patient.birth_date)
        name = patient.name_key if is_bare_name else plain_spelling(patient.full_name)
        return cls(patient.patient_id.casefold(), name, patient.birth_date)


class Roster:
    """Subjects' spellings and the days they were seen, indexed so that no look-up scans them."""

    def __init__(self) -> None:
        self._spellings: dict[int, set[Spelling]] = defaultdict(set)
        # Subjects in the order noted, by keys such as ("id", "007").
        self._index: dict[Hashable, dict[int, None]] = defaultdict(dict)

    @classmethod
    def load(cls, db: Session, only: tuple[Patient, dt.date] | None = None) -> Self:
        """Load everyone, or `only` those whom one patient on one day could be."""
        identities = select(Identity).order_by(Identity.id)
        visits = select(Visit.subject_id, Visit.date).where(Visit.subject_id.is_not(None))
        if only:
            patient, day = only
            visits = visits.where(Visit.date == day)
            seen_that_day = visits.with_only_columns(Visit.subject_id)
            alike: list[ColumnElement[bool]] = [Identity.subject_id.in_(seen_that_day)]
            if patient.birth_date:
                alike.append(Identity.birth_date == patient.birth_date)
            if not patient.patient_id.isascii():  # SQLite folds the case of ASCII letters only.
                alike.append(Identity.patient_id.is_not(None))
            alike.append(Identity.patient_id.collate("NOCASE") == patient.patient_id)
            candidates = select(Identity.subject_id).where(or_(*alike)).correlate(None)
            identities = identities.where(Identity.subject_id.in_(candidates))
        roster = cls()
        for row in db.scalars(identities):
            roster._add(row.subject_id, Spelling.of(patient_of(row)))
        for subject_id, seen_on in db.execute(visits):
            roster._index["day", seen_on][subject_id or 0] = None
        return roster

    def find(self, patient: Patient, day: dt.date) -> int | None:
        """Return the one subject who must be this patient, if there is one.

        That takes the same ID, or the same name and birth date, with nothing that differs. A bare
        name identifies someone for one day only.
        """
        spelling = Spelling.of(patient)
        patient_id, name, birth_date = spelling
        if not (patient_id or birth_date):
            return min(self._with(spelling, ("day", day)), default=None)
        if same := self._with(spelling):
            return min(same)
        candidates = self._with(("name", name), ("born", birth_date))
        if name:
            candidates |= self._with(("id", patient_id), ("name", name))
            candidates |= self._with(("id", patient_id), ("without name",))
        else:
            candidates |= self.with_id(patient_id)
        fitting = [subject for subject in candidates if not self.contradicts(subject, patient)]
        return fitting[0] if len(fitting) == 1 else None

    def note(self, subject_id: int, patient: Patient, day: dt.date) -> bool:
        """Remember that a subject was seen under this spelling; true if the spelling is new."""
        self._index["day", day][subject_id] = None
        is_new = not self.has_spelling(subject_id, patient)
        if is_new:
            self._add(subject_id, Spelling.of(patient))
        return is_new

    def with_id(self, patient_id: str) -> set[int]:
        return self._with(("id", patient_id.casefold()))

    def has_id_but_for_zeros(self, patient_id: str) -> bool:
        return bool(self._index.get(("bare id", _without_zeros(patient_id.casefold()))))

    def has_spelling(self, subject_id: int, patient: Patient) -> bool:
        return Spelling.of(patient) in self._spellings.get(subject_id, ())

    def contradicts(self, subject_id: int, patient: Patient) -> bool:
        """Say whether the subject is known under other IDs, names or birth dates only."""
        spellings = [_comparable(known) for known in self._spellings.get(subject_id, ())]
        for part, value in enumerate(_comparable(Spelling.of(patient))):
            known_values = {spelling[part] for spelling in spellings if spelling[part]}
            if value and known_values and value not in known_values:
                return True
        return False

    def look_alike(self, subject_id: int) -> tuple[int, str] | None:
        """Return another subject who may be the same person, and what the two have in common."""
        for spelling in sorted(self._spellings.get(subject_id, ()), key=str):
            for key, reason in _likenesses(_comparable(spelling)):
                others = (other for other in self._index.get(key, ()) if other != subject_id)
                if (other := next(others, None)) is not None:
                    return other, reason
        return None

    def _with(self, *keys: Hashable) -> set[int]:
        """Return the subjects that are listed under all these keys."""
        smallest, *others = sorted((self._index.get(key, _NOBODY) for key in keys), key=len)
        return {subject for subject in smallest if all(subject in other for other in others)}

    def _add(self, subject_id: int, spelling: Spelling) -> None:
        self._spellings[subject_id].add(spelling)
        patient_id, name, birth_date = _comparable(spelling)
        keys: list[Hashable] = [spelling, ("name", name) if name else ("without name",)]
        if patient_id:
            keys += [("id", patient_id), ("bare id", _without_zeros(patient_id))]
            keys += [("name and id", name, patient_id)]
            keys += [("name and id start", name, start) for start in id_starts(patient_id)]
        else:
            keys.append(("name without id", name))
        if birth_date:
            keys += [("born", birth_date), ("name and birth", name, birth_date)]
        for key in keys:
            self._index[key][subject_id] = None


def patient_of(row: Identity) -> Patient:
    return Patient(row.last_name or "", row.first_name or "", row.patient_id or "", row.birth_date)


def id_starts(patient_id: str) -> list[str]:
    """Return what an ID could have been before something was added to it: 77 for 77-1."""
    return [patient_id[: gap.start()] for gap in re.finditer(r"(?<=[^\W_])[\W_]", patient_id)]


def _comparable(spelling: Spelling) -> Spelling:
    is_bare_name = not (spelling.patient_id or spelling.birth_date)
    return spelling._replace(name=plain_spelling(spelling.name)) if is_bare_name else spelling


def _without_zeros(patient_id: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", patient_id)


def _likenesses(spelling: Spelling) -> Iterator[tuple[Hashable, str]]:
    """Yield the index keys under which a look-alike would be listed, each with its wording."""
    patient_id, name, birth_date = spelling
    if patient_id:
        yield ("id", patient_id), "the same ID, but another name or birth date"
        yield ("bare id", _without_zeros(patient_id)), "the same ID but for leading zeros"
    if not name:
        return
    similar = "the same name, and nearly the same ID"
    yield ("name and id start", name, patient_id), similar
    yield from ((("name and id", name, start), similar) for start in id_starts(patient_id))
    yield ("name and birth", name, birth_date), "the same name and birth date, but another ID"
    unproven = "the same name, but no ID shows them to be one person"
    yield ("name without id" if patient_id else "name", name), unproven
