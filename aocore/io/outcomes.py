"""Reading a researcher's own table of outcomes or grades for statistics."""

from collections.abc import Collection, Sequence

import pandas as pd

from aocore.cohort.terms import leave_out
from aocore.errors import InputError
from aocore.io.sources import Source
from aocore.io.tables import Sheet, read_table

_YES_NO = {"1": 1.0, "0": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_TRUNCATED = -1.0
_POOR_CATEGORY = {"1": _TRUNCATED, "2": 1.0, "3": 0.0}


def read_outcomes(
    source: Source, outcome: str, subject: str, factors: Sequence[str], categorical: Collection[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The complete rows, and what was left out, as `leave_out` counts it."""
    columns = [outcome, subject, *factors]
    if len({name.casefold() for name in columns}) < len(columns):
        raise InputError("The outcome, the subject and each factor must be different columns.")
    table = read_table(source, required=columns)
    meanings = _POOR_CATEGORY if outcome.casefold() == "category" else _YES_NO
    rows = pd.DataFrame(
        {
            outcome: pd.Series(table.choices(outcome, meanings), dtype=float),
            subject: _labels(table, subject),
            **{name: _factor(table, name, name in categorical) for name in factors},
        }
    )
    exclusions = {f"{name} is empty": rows[name].isna() for name in columns}
    return leave_out(rows, subject, {"category 1": rows[outcome] == _TRUNCATED, **exclusions})


def read_grades(source: Source) -> tuple[pd.DataFrame, int]:
    """Grades in long form, and the number of rows that held none."""
    table = read_table(source, required=["window", "grader", "category"])
    grades = pd.DataFrame(
        {
            name: _labels(table, name, required=True)
            for name in ("window", "grader", "subject")
            if table.has(name)
        }
    )
    numeric = _mostly_numbers(table, "category")
    grades["category"] = table.numbers("category") if numeric else _labels(table, "category")
    graded = grades.dropna()
    return graded, len(grades) - len(graded)


def _factor(table: Sheet, name: str, categorical: bool) -> pd.Series:
    if not (table.is_numeric(name) if categorical else _mostly_numbers(table, name)):
        return _labels(table, name).astype("category")
    numbers = pd.Series(table.numbers(name), dtype=float)
    return (
        numbers.astype("category").cat.rename_categories("{:.12g}".format)
        if categorical
        else numbers
    )


def _mostly_numbers(table: Sheet, name: str) -> bool:
    """One mistyped number must be reported, and not turn its column into labels."""
    cells = pd.Series(table.text(name), dtype="str").dropna()
    return cells.empty or cells.str.match(r"[-+\u2212]?[.,]?\d").mean() >= 0.5


def _labels(table: Sheet, name: str, *, required: bool = False) -> pd.Series:
    """Labels that differ only in letter case take the first one's spelling."""
    labels = pd.Series(table.text(name, required=required), dtype="str")
    return labels.groupby(labels.str.casefold()).transform("first")
