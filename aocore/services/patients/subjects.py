"""Subjects, who they are, their visits and the patient factors."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from dateutil.relativedelta import relativedelta
from sqlalchemy import delete, func, select

from aocore.io.cells import cell_text, typed_number
from aocore.optics.magnification import AXIAL_LENGTH_RANGE_MM
from aocore.services.analyse.analyses import reanalyse
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.store.tables import AuditEntry, Identity, Image, Subject, Visit, utc_now

EYES = {"OD": "Right eye (OD)", "OS": "Left eye (OS)"}
ADDED_A_SUBJECT = "added a subject"
_SEEN = "viewed identities"
# A page runs again at every click; one look should leave one entry.
_ONE_LOOK = dt.timedelta(minutes=10)


@dataclass(frozen=True)
class PatientFactor:
    label: str
    lowest: float
    highest: float


FACTORS = {
    "age": PatientFactor("Age (years)", 0, 120),
    "axial_length_mm": PatientFactor("Axial length (mm)", *AXIAL_LENGTH_RANGE_MM),
    "spherical_equivalent_d": PatientFactor("Spherical equivalent (D)", -35, 25),
    "acuity_letters": PatientFactor("Acuity (letters)", 0, 100),
    "bcea63_deg2": PatientFactor("BCEA63 (deg²)", 0, 500),
}


@writes(Permission.EDIT_FACTORS, ADDED_A_SUBJECT)
def create_subject(call: Call, identity: Identity | None = None) -> Subject:
    subject = Subject()
    call.db.add(subject)
    call.db.flush()
    call.about(subject.code)
    if identity is not None:
        identity.subject_id = subject.id
        call.db.add(identity)
    return subject


@runs(Permission.EDIT_FACTORS)
def ensure_visit(actor: Actor, subject_id: int, eye: str, date: dt.date) -> Visit:
    """Return the subject's visit of that eye and date, added if there is none."""
    with actor.store.write() as db:
        found = db.scalar(select(Visit).filter_by(subject_id=subject_id, eye=eye, date=date))
        return found or add_visit(actor, subject_id, eye, date)


@writes(Permission.EDIT_FACTORS, "added a visit")
def add_visit(call: Call, subject_id: int | None, eye: str, date: dt.date) -> Visit:
    """Add a visit, with the age if it is known; without a subject, add an unassigned sitting."""
    if subject_id is not None:
        call.get(Subject, subject_id)
    age = age_on(date, birth_date_of(call, subject_id))
    visit = Visit(subject_id=subject_id, eye=eye, date=date, age=age)
    call.db.add(visit)
    call.db.flush()
    call.about(f"visit {visit.id}")
    return visit


@writes(Permission.EDIT_FACTORS, "set patient factors")
def set_factors(call: Call, visit_id: int, values: Mapping[str, Any]) -> None:
    """Change the given factors (`group` and those in `FACTORS`), numbers or text; empty clears."""
    visit = call.get(Visit, visit_id)
    checked = {name: _checked(name, value) for name, value in values.items()}
    if group := checked.get("group"):  # "amd" must not start a second group beside "AMD".
        known = call.db.scalars(select(Visit.group).where(Visit.id != visit_id).distinct())
        checked["group"] = next((g for g in known if g and g.casefold() == group.casefold()), group)
    changes = {}
    for name, value in checked.items():
        if (before := getattr(visit, name)) != value:
            changes[name] = f"{name} from {_in_words(before)} to {_in_words(value)}"
            setattr(visit, name, value)
    call.about(f"visit {visit_id}: {', '.join(changes.values()) or 'no change'}")
    if "axial_length_mm" in changes:
        reanalyse(call, Image.visit_id == visit_id)


def _in_words(value: float | str | None) -> str:
    return "empty" if value is None else str(cell_text(value))


def _checked(name: str, value: Any) -> Any:
    if isinstance(value, str):
        value = value.strip() or None
    if pd.isna(value):
        return None
    if name == "group":
        return value
    factor = FACTORS[name]
    return typed_number(str(value), factor.label, (factor.lowest, factor.highest))


@reads(Permission.VIEW_RESULTS)
def get_visit(call: Call, visit_id: int) -> Visit:
    return call.get(Visit, visit_id)


@reads(Permission.VIEW_RESULTS)
def get_subject(call: Call, subject_id: int) -> Subject:
    return call.get(Subject, subject_id)


@reads(Permission.VIEW_RESULTS)
def list_subjects(call: Call) -> dict[int, str]:
    """Return the study codes by subject id."""
    return {row.id: row.code for row in call.db.execute(select(Subject.id, Subject.code))}


@reads(Permission.VIEW_RESULTS)
def list_visits(call: Call, subject_id: int | None = None) -> pd.DataFrame:
    """List all visits or one subject's, newest first, by id, with `code` and `images`."""
    images = select(func.count()).where(Image.visit_id == Visit.id).scalar_subquery()
    query = (
        select(*Visit.__table__.columns, Subject.code, images.label("images"))
        .outerjoin(Subject)
        .order_by(Visit.date.desc(), Visit.id.desc())
    )
    if subject_id is not None:
        query = query.where(Visit.subject_id == subject_id)
    return pd.read_sql(query, call.db.connection(), index_col="id", dtype={"subject_id": "Int64"})


def describe_visit(code: str | None, eye: str, date: dt.date) -> str:
    return f"{'Unassigned' if pd.isna(code) else code} · {eye} · {date:%Y-%m-%d}"


@reads(Permission.VIEW_IDENTITY)
def list_identities(call: Call, where: str, subject_id: int | None = None) -> list[Identity]:
    """List one subject's spellings or everyone's, the kept one first.

    The audit trail records that they were seen, and `where`.
    """
    query = select(Identity).order_by(Identity.is_alias, Identity.id)
    whose = "the whole list"
    if subject_id is not None:
        query, whose = query.filter_by(subject_id=subject_id), call.get(Subject, subject_id).code
    identities = list(call.db.scalars(query))
    if identities:
        note_identities_seen(call, f"{whose} on {where}")
    return identities


@reads(Permission.VIEW_IDENTITY)
def shown_identities(call: Call, where: str, subject_id: int | None = None) -> dict[int, Identity]:
    """Return who each subject is: the first name, ID and birth date among their spellings."""
    spellings: dict[int, list[Identity]] = {}
    for identity in list_identities(call, where, subject_id):
        spellings.setdefault(identity.subject_id, []).append(identity)
    return {its_id: _combined(rows) for its_id, rows in spellings.items()}


def _combined(spellings: list[Identity]) -> Identity:
    if len(spellings) == 1:
        return spellings[0]
    named = next((row for row in spellings if row.last_name or row.first_name), spellings[0])
    others = {
        part: next(filter(None, (getattr(row, part) for row in spellings)), None)
        for part in ("subject_id", "patient_id", "birth_date", "sex")
    }
    return Identity(last_name=named.last_name, first_name=named.first_name, **others)


@reads(Permission.VIEW_IDENTITY)
def identity_warning(call: Call, identities: Iterable[Identity], subject_id: int | None) -> str:
    """Name the other subjects who already have one of these patient IDs, if there are any."""
    wanted = {row.patient_id.casefold() for row in identities if row.patient_id}
    stored = call.db.execute(select(Identity.patient_id, Subject.id, Subject.code).join(Subject))
    holders = {row.id: row.code for row in stored if (row.patient_id or "").casefold() in wanted}
    if not (codes := sorted(code for its_id, code in holders.items() if its_id != subject_id)):
        return ""
    return (
        f"This patient ID already belongs to {', '.join(codes)}. If it is the same person, "
        "merge the subjects instead: imports cannot tell two people with one ID apart."
    )


@reads(Permission.VIEW_IDENTITY)
def note_identities_seen(call: Call, where: str) -> None:
    recent = select(AuditEntry.id).filter_by(actor=call.name, action=_SEEN, about=where)
    if call.db.scalar(recent.where(AuditEntry.at > utc_now() - _ONE_LOOK).limit(1)) is None:
        call.record(_SEEN, where)


def describe_identity(identity: Identity) -> str:
    parts = (
        ", ".join(filter(None, (identity.last_name, identity.first_name))),
        identity.patient_id and f"ID {identity.patient_id}",
        identity.birth_date and f"born {identity.birth_date}",
    )
    return " · ".join(part for part in parts if part)


@writes(Permission.CORRECT_RECORDS, "changed an identity")
def set_identities(call: Call, subject_id: int, identities: list[Identity]) -> None:
    """Replace a subject's spellings. The first is the one that is shown."""
    call.about(call.get(Subject, subject_id).code)
    born_before = birth_date_of(call, subject_id)
    call.db.execute(delete(Identity).filter_by(subject_id=subject_id))
    for identity in identities:
        if describe_identity(identity):
            identity.subject_id = subject_id
            call.db.add(identity)
    call.db.flush()
    if born := birth_date_of(call, subject_id):
        for visit in call.db.scalars(select(Visit).filter_by(subject_id=subject_id)):
            if visit.age in (None, age_on(visit.date, born_before)):
                visit.age = age_on(visit.date, born)


def birth_date_of(call: Call, subject_id: int | None) -> dt.date | None:
    known = select(Identity.birth_date).where(Identity.birth_date.is_not(None))
    query = known.filter_by(subject_id=subject_id).order_by(Identity.is_alias, Identity.id)
    return call.db.scalar(query.limit(1))


def age_on(day: dt.date, born: dt.date | None) -> int | None:
    return relativedelta(day, born).years if born and born <= day else None
