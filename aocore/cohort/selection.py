"""Which visits and windows go into a table or a model."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

NO_GROUP = "No group"
Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class StudyColumn:
    """A column that the study brought: its trial ID, its visit label, or any other.

    `key` names it in the table of visits. `heading` is the sheet's own.
    """

    key: str
    heading: str
    is_number: bool
    free_of_identity: bool


@dataclass(frozen=True)
class ColumnFilter:
    column: StudyColumn
    values: tuple[str, ...] = ()
    bounds: Bounds = (None, None)


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything. A bound leaves out the rows that lack its value."""

    groups: tuple[str, ...] = ()
    eyes: tuple[str, ...] = ()
    age_years: Bounds = (None, None)
    dates: tuple[date | None, date | None] = (None, None)
    eccentricity_deg: Bounds = (None, None)
    first_visit_only: bool = False
    signed_off_only: bool = False
    models: tuple[str, ...] = ()
    by_column: tuple[ColumnFilter, ...] = ()

    def visits(self, visits: pd.DataFrame) -> pd.DataFrame:
        first, last = (None if day is None else pd.Timestamp(day) for day in self.dates)
        keep = _within(visits.age, *self.age_years) & _within(visits.visit_date, first, last)
        if self.groups:
            keep &= visits.group.fillna(NO_GROUP).isin(self.groups)
        if self.eyes:
            keep &= visits.eye.isin(self.eyes)
        if self.first_visit_only:
            keep &= visits.first_visit
        if self.signed_off_only:
            keep &= visits.signed_off
        if self.models:
            keep &= visits.model.isin(self.models)
        for each in self.by_column:
            values = visits[each.column.key]
            keep &= values.isin(each.values) if each.values else _within(values, *each.bounds)
        return visits[keep]

    def places(self, table: pd.DataFrame) -> pd.DataFrame:
        """Select windows or regions by their eccentricity."""
        if self.eccentricity_deg == (None, None):
            return table
        return table[_within(table.eccentricity_deg, *self.eccentricity_deg)]

    def in_words(self, *, by_place: bool = True, for_export: bool = False) -> list[str]:
        """Word each filter that is set. Eccentricity applies only to tables `by_place`.

        An export must hold no calendar date, nor a value of a column that may name a patient.
        """
        dates = _span(*self.dates)
        words = {
            "group": " or ".join(self.groups),
            "eye": " or ".join(self.eyes),
            "age": _span(*self.age_years),
            "dates": "limited" if dates and for_export else dates,
            "eccentricity (°)": _span(*self.eccentricity_deg) if by_place else "",
            "each eye's first visit": "only" if self.first_visit_only else "",
            "signed-off visits": "only" if self.signed_off_only else "",
            "model": " or ".join(self.models),
        }
        by_column = [
            f"{each.column.heading} limited"
            if for_export and not each.column.free_of_identity
            else f"{each.column.heading} {' or '.join(each.values) or _span(*each.bounds)}"
            for each in self.by_column
        ]
        return [f"{name} {value}" for name, value in words.items() if value] + by_column


def _within(values: pd.Series, lowest: object, highest: object) -> pd.Series:
    keep = pd.Series(True, values.index)
    if lowest is not None:
        keep &= values >= lowest
    if highest is not None:
        keep &= values <= highest
    return keep


def _span(lowest: object, highest: object) -> str:
    ends = (("from", lowest), ("to", highest))
    return " ".join(
        f"{word} {f'{end:g}' if isinstance(end, float) else end}"
        for word, end in ends
        if end is not None
    )
