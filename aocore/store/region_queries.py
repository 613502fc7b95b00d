"""Stored region measurements and rates as tables, for pages, statistics and exports."""

from collections.abc import Collection, Sequence

import pandas as pd
from sqlalchemy import BindParameter, Select, bindparam, select
from sqlalchemy.orm import Session, aliased

from aocore.store.cohort_queries import typed_frame
from aocore.store.region_tables import RegionMeasurement, RegionRate
from aocore.store.tables import Subject, Visit
from aocore.visit.outlines import OutlineName
from aocore.visit.regions import RegionKind

_MEASUREMENTS = RegionMeasurement.__table__
_NOT_EXPORTED = ("id", "drawn_id", "relative_sd", "status", "confirmed_by", "shape")


def region_rows(
    db: Session,
    visit_ids: Collection[int],
    columns: Sequence[str] | None = None,
    with_empty_outlines: bool = False,
) -> pd.DataFrame:
    """Return the rows of regions.csv for these visits: all its own columns, or the named ones.

    `with_empty_outlines` adds a lesion area of zero for the eyes that never had one.
    """
    exported = {c.name: c for c in _MEASUREMENTS.c if c.name not in _NOT_EXPORTED}
    exported["confirmed"] = RegionMeasurement.confirmed_by.is_not(None).label("confirmed")
    query = select(*(exported[name] for name in columns or exported))
    return typed_frame(db, _of_visits(query, visit_ids, with_empty_outlines))


def regions_with_shapes(
    db: Session, visit_ids: Collection[int], with_empty_outlines: bool = False
) -> pd.DataFrame:
    """Return every column of these visits' regions, with NaN for a missing number or truth."""
    rows = db.execute(_of_visits(select(_MEASUREMENTS), visit_ids, with_empty_outlines)).all()
    others = [c for c in _MEASUREMENTS.c if c.name not in ("shape", "visit_id")]
    numbers = [c.name for c in others if c.type.python_type is not str]
    table = pd.DataFrame(rows, columns=_MEASUREMENTS.c.keys(), dtype=object)
    return table.astype(dict.fromkeys(numbers, float) | {"visit_id": int})


def progression_rows(db: Session, visit_ids: Collection[int]) -> pd.DataFrame:
    """Return the rows of progression.csv for the eyes of these visits."""
    asked = aliased(Visit)
    of_its_eye = (asked.subject_id == Visit.subject_id, asked.eye == Visit.eye)
    own = [c for c in RegionRate.__table__.c if c.name not in ("id", "visit_id")]
    query = (
        select(Subject.code.label("subject"), Visit.eye, *own)
        .select_from(RegionRate)
        .join(Visit)
        .join(Subject)
        .where(select(asked.id).where(*of_its_eye, asked.id.in_(_listed(visit_ids))).exists())
        .order_by(Subject.id, Visit.eye, RegionRate.id)
    )
    return typed_frame(db, query)


def visits_with_loss() -> Select:
    """Select the ids of visits where a density fell, or a lesion grew, beyond noise."""
    row = RegionMeasurement
    is_lesion = (row.kind == RegionKind.OUTLINE) & (row.region == OutlineName.NO_CONES.value)
    # A change from zero has no share, and is a rise.
    has_risen = row.change.is_(None) | (row.change > 0)
    return (
        select(row.visit_id)
        .where(row.change_beyond_noise.is_(True), has_risen == is_lesion)
        .distinct()
    )


def _of_visits(query: Select, visit_ids: Collection[int], with_empty: bool = False) -> Select:
    """Filter and sort. An empty outline is kept only if the eye had one at another visit."""
    row = RegionMeasurement
    if not with_empty:
        query = query.where(row.measured_share.is_not(None) | row.common_area_mm2.is_not(None))
    return query.where(row.visit_id.in_(_listed(visit_ids))).order_by(row.visit_id, row.id)


def _listed(visit_ids: Collection[int]) -> BindParameter:
    # Written into the statement, since SQLite limits the number of parameters.
    return bindparam("ids", [int(n) for n in visit_ids], literal_execute=True, expanding=True)
