"""Reading a researcher's own table of outcomes or grades for statistics."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from aocore.cohort.comparison import Design
from aocore.cohort.terms import as_levels, leave_out
from aocore.errors import InputError
from aocore.io.placements import EYES
from aocore.io.sheets import Sheet
from aocore.io.sources import Source
from aocore.io.tables import Explanations, read_table
from aocore.wording import counted

_YES_NO = {"1": 1.0, "0": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_TRUNCATED = -1.0
_POOR_CATEGORY = {"1": _TRUNCATED, "2": 1.0, "3": 0.0}


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's complete rows. `notes` say how it was read, and what was left out."""

    table: pd.DataFrame
    notes: list[str]


def read_yes_no_outcomes(
    source: Source,
    outcome: str,
    subject: str,
    factors: Sequence[str],
    categorical: Collection[str],
    explained: Explanations,
) -> Rows:
    """Read rows whose outcome is 1 or 0. In a column named category, that is 2 against 3."""
    sheet = _read_columns(source, [outcome, subject, *factors], explained)
    meanings = _POOR_CATEGORY if outcome.casefold() == "category" else _YES_NO
    columns = {
        outcome: pd.Series(sheet.choices(outcome, meanings), dtype=float),
        subject: _labels(sheet, subject),
        **{name: _factor(sheet, name, name in categorical) for name in factors},
    }
    return _complete_rows(sheet, columns, subject, {"category 1": columns[outcome] == _TRUNCATED})


def read_measurements(
    source: Source, design: Design, categorical: Collection[str], explained: Explanations
) -> Rows:
    """Read rows whose outcome is a number, in the columns that the design names."""
    sheet = _read_columns(source, design.columns, explained)
    columns = {}
    for name in design.columns:
        if name in (design.outcome, design.time):
            columns[name] = pd.Series(sheet.numbers(name), dtype=float)
        elif name == design.subject:
            columns[name] = _labels(sheet, name)
        elif name == design.eye:
            columns[name] = _eyes(sheet, name)
        else:
            columns[name] = _factor(sheet, name, name == design.group or name in categorical)
    rows = _complete_rows(sheet, columns, design.subject, {})
    if design.eye is None and sheet.has("eye") and "eye" not in map(str.casefold, design.columns):
        eyes = _eyes(sheet, "eye").groupby(columns[design.subject]).nunique()
        if eyes.max() > 1:
            rows.notes.append(
                "A subject's two eyes were taken as repeats of one measurement. "
                "To keep them apart, add --eye eye."
            )
    return rows


def read_grades(source: Source, explained: Explanations) -> Rows:
    """Read grades in long form: window, grader, category and, if it is there, subject."""
    sheet = read_table(source, required=["window", "grader", "category"], explained=explained)
    columns = {
        name: _labels(sheet, name, required=True)
        for name in ("window", "grader", "subject")
        if sheet.has(name)
    }
    numeric = _mostly_numbers(sheet, "category")
    categories = sheet.numbers("category") if numeric else _labels(sheet, "category")
    grades = pd.DataFrame(columns).assign(category=categories)
    notes = list(sheet.notes)
    if ungraded := grades.category.isna().sum():
        notes.append(f"Left out {counted(ungraded, 'row')}: category is empty.")
    grades = grades.dropna()
    windows = grades[grades.columns.intersection(["subject", "window"])]
    if single := (~windows.duplicated(keep=False)).sum():
        notes.append(f"Left out {counted(single, 'row')}: nobody else graded that window.")
    return Rows(grades, notes)


def _read_columns(source: Source, columns: list[str], explained: Explanations) -> Sheet:
    if len({name.casefold() for name in columns}) < len(columns):
        raise InputError("A column is named twice. Each can play only one part.")
    return read_table(source, required=columns, explained=explained)


def _complete_rows(
    sheet: Sheet, columns: dict[str, pd.Series], subject: str, exclusions: dict[str, pd.Series]
) -> Rows:
    exclusions = exclusions | {f"{name} is empty": cells.isna() for name, cells in columns.items()}
    table, left_out = leave_out(pd.DataFrame(columns), subject, exclusions)
    notes = [
        f"Left out {counted(cost.rows, 'row')} ({counted(cost.subjects, 'subject')}): "
        f"{cost.reason}."
        for cost in left_out.itertuples()
    ]
    return Rows(table, [*sheet.notes, *notes])


def _factor(table: Sheet, name: str, categorical: bool) -> pd.Series:
    if not (table.is_numeric(name) if categorical else _mostly_numbers(table, name)):
        return as_levels(_labels(table, name))
    numbers = pd.Series(table.numbers(name), dtype=float)
    return as_levels(numbers) if categorical else numbers


def _eyes(table: Sheet, name: str) -> pd.Series:
    """Read eyes so that "R" and "OD" are one. Other labels, such as "study", stay as they are."""
    labels = _labels(table, name)
    known = {spelling.casefold(): eye for spelling, eye in EYES.items()}
    return _comparable(labels).map(known).fillna(labels)


def _mostly_numbers(table: Sheet, name: str) -> bool:
    """Tell numbers from labels, so that one mistyped number is reported and not made a label."""
    cells = pd.Series(table.text(name), dtype="str").dropna()
    return cells.empty or cells.str.match("[-+\N{MINUS SIGN}]?[.,]?[0-9]").mean() >= 0.5


def _labels(table: Sheet, name: str, *, required: bool = False) -> pd.Series:
    """Read labels. Those that differ only in case or a final dot take the first one's spelling."""
    labels = pd.Series(table.text(name, required=required), dtype="str")
    return labels.groupby(_comparable(labels)).transform("first")


def _comparable(labels: pd.Series) -> pd.Series:
    return labels.str.normalize("NFKC").str.casefold().str.removesuffix(".")
