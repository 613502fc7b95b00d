"""Reading the subject sheet: patient factors and a study's own columns, by subject and visit."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from aocore.errors import InputError
from aocore.io.placements import EYES, VISIT_COLUMNS
from aocore.io.sheets import UnclearError, heading_key
from aocore.io.sources import Source
from aocore.io.spreadsheets import workbook_bytes
from aocore.io.tables import NOTHING_EXPLAINED, Explanations, Sheet, read_table
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.intake.acuity import read_acuity
from aocore.services.intake.import_request import SUBJECT_SHEET
from aocore.services.intake.sheet_columns import (
    EYE_COLUMNS,
    EYE_ENDINGS,
    LEAVE_OUT,
    OWN,
    OWN_OF_SUBJECT,
    SUBJECT_COLUMNS,
    meaning_if_unknown,
)
from aocore.services.patients import subjects

Value = float | str
_NAMING_COLUMNS = ("patient_id", "study_code", "trial_id")
_ARCMIN2_PER_DEG2 = 3600
_UNITS = {
    "age": ("years", "yrs", "y"),
    "axial_length_mm": ("mm",),
    "spherical_equivalent_d": ("dpt", "ds", "d"),
    "bcea63_deg2": ("deg2", "°2"),
}
_EYE_BY_TAB = {heading_key(name + end): eye for name, eye in EYES.items() for end in ("", "eye")}


class Field(NamedTuple):
    """Where values are stored: in one of aocore's columns, or in an own column of this name."""

    name: str
    is_own: bool = False


TRIAL_ID, LABEL = Field("trial_id"), Field("label")


class RowKey(NamedTuple):
    """Whom a row names, by which column, and the eye, date and label if it gives them."""

    named_by: str
    name: str
    eye: str | None
    day: dt.date | None
    label: str | None


@dataclass(frozen=True, repr=False)
class ValueColumn:
    """One value for each row. An empty cell is None, and leaves a stored value as it is."""

    column: str
    field: Field
    values: Sequence[Value | None]
    eye: str | None = None
    # It holds for all of a subject's visits, whichever visit its row is about.
    is_of_subject: bool = False


@dataclass(frozen=True, repr=False)
class SubjectSheet:
    table: Sheet
    rows: list[RowKey]
    columns: list[ValueColumn]
    meanings: dict[str, str]


def read_subject_sheet(
    source: Source,
    explained: Explanations = NOTHING_EXPLAINED,
    days_imaged: Callable[[str, str], Collection[dt.date]] = lambda *_: (),
) -> SubjectSheet:
    """Read and check the whole sheet, so that a faulty one changes nothing.

    `days_imaged(named_by, name)` gives a subject's visit dates, which settle `03/04/2024`.
    """
    table = read_table(source, [_NAMING_COLUMNS], SUBJECT_COLUMNS, explained)
    meanings = {column: _meaning(table, column) for column in table.columns}
    _ask_about_dates(table, meanings)
    rows = _row_keys(table, days_imaged)
    columns = [*_own_columns(table, meanings, rows), *_factor_columns(table, rows)]
    for column, field in (("trial_id", TRIAL_ID), ("visit_label", LABEL)):
        if column in table.cells:
            values = table.text(column)
            columns.append(ValueColumn(column, field, values, is_of_subject=field == TRIAL_ID))
    if not columns:
        raise InputError("It holds nothing beside the subject, the eye and the date.")
    return SubjectSheet(table, rows, columns, meanings)


def _meaning(table: Sheet, column: str) -> str:
    if column in SUBJECT_COLUMNS:
        # Beside a patient ID, "subject" is as likely to hold names.
        return LEAVE_OUT if column == "study_code" and table.has("patient_id") else column
    heading = table.headings[column]
    said = table.explained.meaning_of(heading)
    is_said = said in (OWN, OWN_OF_SUBJECT, LEAVE_OUT)
    return said if said and is_said else meaning_if_unknown(SUBJECT_SHEET, heading)


def _ask_about_dates(table: Sheet, meanings: dict[str, str]) -> None:
    """Refuse to spread rows over every visit if their dates may stand under another heading."""
    if table.has("visit_date"):
        return
    for column, meaning in meanings.items():
        heading = table.headings[column]
        is_open = meaning in (OWN, "visit_label") and not table.explained.meaning_of(heading)
        if is_open and table.holds_dates(column):
            raise UnclearError(
                f"It has no visit_date column, but {heading} holds dates. Say what they are.",
                "columns",
                {"visit_date": "The dates of the visits", OWN: "Other dates, to be kept"},
                heading,
            )


def _row_keys(table: Sheet, days_imaged: Callable[[str, str], Collection[dt.date]]) -> list[RowKey]:
    names = _names(table)
    eyes = table.choices("eye", EYES)
    days = table.dates("visit_date", among=lambda index: days_imaged(*names[index]))
    labels = table.text("visit_label")
    # In REDCap's exports, a row without a date is about the subject. Elsewhere it is a slip.
    is_redcap = any(heading.startswith("redcap_") for heading in table.headings.values())
    dated_tabs = {tab for tab, day in zip(table.tabs, days, strict=True) if day and not is_redcap}
    rows = []
    for index, (name, eye, day, label) in enumerate(zip(names, eyes, days, labels, strict=True)):
        if table.tabs[index] in dated_tabs and not (day or label):
            raise table.error(index, "visit_date", "a value is needed.")
        eye = eye or _EYE_BY_TAB.get(heading_key(table.tabs[index]))
        rows.append(RowKey(*name, eye, day, label))
    return rows


def _names(table: Sheet) -> list[tuple[str, str]]:
    """Return for each row the column that names its subject, and the name."""
    patient_ids, trial_ids = table.text("patient_id"), table.text("trial_id")
    codes = [None] * len(table) if table.has("patient_id") else table.text("study_code")
    # REDCap gives the patient ID in a record's first row only.
    patients_of_record = defaultdict(set)
    for patient_id, trial_id in zip(patient_ids, trial_ids, strict=True):
        if patient_id and trial_id:
            patients_of_record[trial_id].add(patient_id)
    names = []
    for index, trial_id in enumerate(trial_ids):
        patients = patients_of_record.get(trial_id or "", set())
        patient_id = patient_ids[index] or (min(patients) if len(patients) == 1 else None)
        given = zip(_NAMING_COLUMNS, (patient_id, codes[index], trial_id), strict=True)
        if (name := next(((column, text) for column, text in given if text), None)) is None:
            raise table.error(index, next(filter(table.has, _NAMING_COLUMNS)), "a value is needed.")
        names.append(name)
    return names


def _factor_columns(table: Sheet, rows: list[RowKey]) -> Iterator[ValueColumn]:
    if "group" in table.cells:
        groups = table.text("group")
        yield ValueColumn("group", Field("group"), groups, None, _is_baseline_only(groups, rows))
    if "age" in table.cells:
        yield ValueColumn("age", *_read_factor(table, "age", "age"))
    for name in EYE_COLUMNS:
        for ending, eye in EYE_ENDINGS.items():
            if (column := name + ending) not in table.cells:
                continue
            field, values = _read_factor(table, column, name)
            for index, value in enumerate(values):
                if value is not None and not (eye or rows[index].eye):
                    raise table.error(index, column, "which eye is this of? Give an eye column.")
            is_of_subject = name == "axial_length_mm" and _is_baseline_only(values, rows)
            yield ValueColumn(column, field, values, eye, is_of_subject)


def _read_factor(table: Sheet, column: str, name: str) -> tuple[Field, list[float | None]]:
    if name.startswith("acuity"):
        return Field("acuity_letters"), read_acuity(table, column)
    per_unit = _ARCMIN2_PER_DEG2 if name == "bcea63_arcmin2" else 1
    name = name.replace("arcmin2", "deg2")
    factor = subjects.FACTORS[name]
    limits = (factor.lowest * per_unit, factor.highest * per_unit)
    values = table.numbers(column, between=limits, units=_UNITS[name] if per_unit == 1 else ())
    return Field(name), [value and value / per_unit for value in values]


def _own_columns(
    table: Sheet, meanings: dict[str, str], rows: list[RowKey]
) -> Iterator[ValueColumn]:
    for column, meaning in meanings.items():
        if meaning in (OWN, OWN_OF_SUBJECT):
            values = _own_values(table, column)
            is_of_subject = meaning == OWN_OF_SUBJECT or _is_baseline_only(values, rows)
            yield ValueColumn(column, Field(column, is_own=True), values, None, is_of_subject)


def _own_values(table: Sheet, column: str) -> Sequence[Value | None]:
    """Read numbers if the column holds nothing else, and otherwise words. 007 is a word."""
    texts = table.text(column)
    is_code = any(text[0] == "0" and text[1:2].isdigit() for text in texts if text)
    if table.is_numeric(column) and not is_code:
        with suppress(UnclearError):
            return table.numbers(column)
        table.notes.append(
            f"{table.headings[column]} is kept as words, since its decimal mark is unclear."
        )
    return texts


def _is_baseline_only(values: Sequence[Value | None], rows: list[RowKey]) -> bool:
    """Say whether a column is filled at a trial's first event only, as sex or the group are."""
    labels = [row.label for row in rows if row.label]
    filled = {row.label for row, value in zip(rows, values, strict=True) if value is not None}
    return len(set(labels)) > 1 and filled == {labels[0]}


@runs(Permission.IMPORT)
def sheet_template(actor: Actor) -> bytes:
    """Make a workbook to fill in. For those who may see IDs, it lists the stored visits."""
    factors = ["group", *subjects.FACTORS]
    frame = pd.DataFrame(columns=[*VISIT_COLUMNS, *factors])
    if actor.can(Permission.VIEW_IDENTITY):
        shown = subjects.shown_identities(actor, SUBJECT_SHEET)
        visits = subjects.list_visits(actor).rename(columns={"date": "visit_date"})
        visits["patient_id"] = visits["subject_id"].map({n: i.patient_id for n, i in shown.items()})
        listed = visits.dropna(subset="patient_id")[list(frame)]
        frame = listed.sort_values(["patient_id", "visit_date", "eye"])
    return workbook_bytes({"subjects": frame}, text_columns=["patient_id"])
