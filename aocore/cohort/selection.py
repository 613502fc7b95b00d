"""Which visits and windows go into a table or a model."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

NO_GROUP = "No group"


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything. A bound leaves out the rows that lack its value."""

    groups: tuple[str, ...] = ()
    eyes: tuple[str, ...] = ()
    age_years: tuple[float | None, float | None] = (None, None)
    dates: tuple[date | None, date | None] = (None, None)
    eccentricity_deg: tuple[float | None, float | None] = (None, None)
    first_visit_only: bool = False

    def visits(self, visits: pd.DataFrame) -> pd.DataFrame:
        first, last = (None if day is None else pd.Timestamp(day) for day in self.dates)
        keep = _within(visits.age, *self.age_years) & _within(visits.visit_date, first, last)
        if self.groups:
            keep &= visits.group.fillna(NO_GROUP).isin(self.groups)
        if self.eyes:
            keep &= visits.eye.isin(self.eyes)
        if self.first_visit_only:
            keep &= visits.first_visit
        return visits[keep]

    def windows(self, windows: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
        """The selected windows, each beside its visit's subject and factors."""
        chosen = windows[_within(windows.eccentricity_deg, *self.eccentricity_deg)]
        return chosen.merge(self.visits(visits), on="visit_id")


def _within(values: pd.Series, lowest: object, highest: object) -> pd.Series:
    keep = pd.Series(True, values.index)
    if lowest is not None:
        keep &= values >= lowest
    if highest is not None:
        keep &= values <= highest
    return keep
