"""The subject sheet: one row of patient factors for each eye at each visit."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import cast

import pandas as pd
from sqlalchemy import select

from aocore.errors import InputError
from aocore.io.placements import EYES, VISIT_COLUMNS
from aocore.io.sources import Source
from aocore.io.spreadsheets import workbook_bytes
from aocore.io.tables import read_table
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.patients import subjects
from aocore.store.tables import Identity, Visit

_OTHER_NAMES = {
    "group": ("diagnosis", "disease"),
    "age": ("age_years", "age_y"),
    "axial_length_mm": ("axial_length", "al", "al_mm"),
    "spherical_equivalent_d": ("spherical_equivalent", "se", "se_d"),
    "acuity_letters": ("acuity", "bcva_letters", "va_letters"),
    "bcea63_deg2": ("bcea63", "bcea", "bcea63_sq_deg"),
}
_UNITS = {
    "age": ("years", "yrs", "y"),
    "axial_length_mm": ("mm",),
    "spherical_equivalent_d": ("dpt", "ds", "d"),
    "acuity_letters": ("letters",),
    "bcea63_deg2": ("deg2", "°2"),
}
COLUMNS = [*VISIT_COLUMNS, *_OTHER_NAMES]

VisitKey = tuple[str, str, dt.date]
"""The patient ID without letter case, the eye and the date."""


@dataclass(frozen=True)
class SheetRow:
    """`factors` holds the filled cells only: an empty one leaves a stored value as it is."""

    number: int
    factors: dict[str, float | str]


SubjectSheet = Mapping[VisitKey, SheetRow]


def read_subject_sheet(source: Source) -> SubjectSheet:
    """Read and check the whole sheet, so that a faulty one changes nothing."""
    table = read_table(source, list(VISIT_COLUMNS), VISIT_COLUMNS | _OTHER_NAMES)
    if not any(map(table.has, _OTHER_NAMES)):
        raise InputError(f"The sheet has none of the columns {', '.join(_OTHER_NAMES)}.")
    keys = zip(
        table.text("patient_id", required=True),
        table.choices("eye", EYES, required=True),
        table.dates("visit_date", required=True),
        strict=True,
    )
    columns: dict[str, list] = {"group": table.text("group")}
    for name, units in _UNITS.items():
        factor = subjects.FACTORS[name]
        columns[name] = table.numbers(name, between=(factor.lowest, factor.highest), units=units)
    sheet: dict[VisitKey, SheetRow] = {}
    for index, (patient_id, eye, day) in enumerate(cast(Iterable[VisitKey], keys)):
        row = sheet.setdefault(
            (patient_id.casefold(), eye, day), SheetRow(table.row_numbers[index], {})
        )
        for name, values in columns.items():
            value = values[index]
            if value is not None and row.factors.setdefault(name, value) != value:
                reason = f"row {row.number} gives another value for the same eye and date."
                raise table.error(index, name, reason)
    return sheet


@reads(Permission.IMPORT)
def stored_visits(call: Call, visit_id: int | None = None) -> dict[VisitKey, set[int]]:
    """The visits that each key could mean, in the whole store or on the day of one visit."""
    query = select(Identity.patient_id, Visit.eye, Visit.date, Visit.id).join(
        Visit, Visit.subject_id == Identity.subject_id
    )
    if visit_id is not None:
        query = query.where(Visit.date == call.get(Visit, visit_id).date)
    visits = defaultdict(set)
    for patient_id, eye, day, its_id in call.db.execute(query):
        if patient_id:
            visits[patient_id.casefold(), eye, day].add(its_id)
    return dict(visits)


@runs(Permission.EDIT_FACTORS)
def apply_sheet(actor: Actor, sheet: SubjectSheet, visit_id: int | None = None) -> int:
    """Set the factors of the visits that the sheet names, or of one; returns how many it names."""
    named = 0
    for key, (its_id, *others) in stored_visits(actor, visit_id).items():
        if key in sheet and not others and visit_id in (None, its_id):
            with actor.store.write() as db:
                visit = db.get_one(Visit, its_id)
                factors = sheet[key].factors.items()
                if changes := {n: value for n, value in factors if getattr(visit, n) != value}:
                    subjects.set_factors(actor, its_id, changes)
            named += 1
    return named


def unused_rows(sheet: SubjectSheet, visits: Mapping[VisitKey, Collection[object]]) -> list[str]:
    """For each row that names none of these visits, or several, a sentence that says why."""
    ids = {patient_id for patient_id, _, _ in visits}
    ids_without_zeros = {patient_id.lstrip("0") for patient_id in ids}

    def why(key: VisitKey) -> str:
        patient_id = key[0]
        if key in visits:
            return "several subjects have that ID, eye and date. Enter their factors under Subjects"
        if patient_id in ids:
            return "that patient has no images of that eye on that date"
        if patient_id.lstrip("0") in ids_without_zeros:
            return "its ID differs from an imported one in leading zeros. Format the IDs as text"
        return "no imported image has that patient ID"

    return [
        f"Row {row.number} of the subject sheet was not used: {why(key)}."
        for key, row in sheet.items()
        if len(visits.get(key, ())) != 1
    ]


@runs(Permission.IMPORT)
def sheet_template(actor: Actor) -> bytes:
    """A workbook to fill in. For those who may see IDs, it lists the stored visits."""
    rows: list[tuple] = []
    if actor.can(Permission.VIEW_IDENTITY):
        query = (
            select(Identity.patient_id, Visit.eye, Visit.date)
            .add_columns(*(getattr(Visit, name) for name in _OTHER_NAMES))
            .join(Visit, Visit.subject_id == Identity.subject_id)
            .where(Identity.patient_id.is_not(None))
            .order_by(Identity.patient_id, Visit.date, Visit.eye)
        )
        with actor.store.read() as db:
            rows = [tuple(row) for row in db.execute(query.distinct())]
        subjects.note_identities_seen(actor, "subject sheet")
    return workbook_bytes(
        {"subjects": pd.DataFrame(rows, columns=COLUMNS)}, text_columns=["patient_id"]
    )
