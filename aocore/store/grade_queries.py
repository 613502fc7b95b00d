"""Human grades as tables, with the locus labels that their studies froze.

These queries mask nothing, so only `services.studies.masking` may import them.
"""

import pandas as pd
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from aocore.store.grading_tables import Adjudication, GradingAssignment, Panelist, StudyWindow
from aocore.store.tables import Visit
from aocore.store.visit_tables import BOX
from aocore.studies.reference import settle

_WINDOWS = select(
    StudyWindow.study_id,
    StudyWindow.id.label("window_id"),
    Visit.subject_id,
    StudyWindow.visit_id,
    *(getattr(StudyWindow, name) for name in BOX),
    StudyWindow.locus,
    StudyWindow.meridian,
    StudyWindow.eccentricity_deg,
    StudyWindow.position,
    StudyWindow.lape,
).join_from(StudyWindow, Visit)


def study_windows(db: Session, study_ids: list[int]) -> pd.DataFrame:
    windows = _WINDOWS.where(StudyWindow.study_id.in_(study_ids)).order_by(StudyWindow.id)
    return _frame(db, windows).join(reference_status(db, study_ids), on="window_id")


def reference_status(db: Session, study_ids: list[int]) -> pd.DataFrame:
    adjudicated = (
        select(Adjudication.category)
        .where(Adjudication.window_id == StudyWindow.id)
        .order_by(Adjudication.id.desc())
        .limit(1)
    )
    counts = (GradingAssignment.window_id == StudyWindow.id) & ~GradingAssignment.is_repeat
    counts &= GradingAssignment.panelist_id.not_in(select(Panelist.id).where(Panelist.withdrawn))
    tallies = (
        select(
            StudyWindow.id,
            StudyWindow.study_id,
            func.count(GradingAssignment.id).label("asked"),
            func.count(GradingAssignment.category).label("answered"),
            func.min(GradingAssignment.category).label("lowest"),
            func.max(GradingAssignment.category).label("highest"),
            adjudicated.scalar_subquery().label("adjudicated"),
        )
        .outerjoin(GradingAssignment, counts)
        .where(StudyWindow.study_id.in_(study_ids))
        .group_by(StudyWindow.id)
    )
    return settle(_frame(db, tallies).set_index("id"))


def graders_grades(db: Session, study_ids: list[int]) -> pd.DataFrame:
    """Return the grades in the order of the graders' queues, so repeats after first showings."""
    kind = func.iif(GradingAssignment.is_repeat, "repeat", "grade")
    grades = _WINDOWS.add_columns(
        Panelist.name.label("grader"), kind.label("kind"), GradingAssignment.category
    )
    grades = grades.join(GradingAssignment, GradingAssignment.window_id == StudyWindow.id)
    return _frame(db, _that_count(grades, study_ids))


def votes(db: Session, study_ids: list[int], window_ids: list[int]) -> dict[int, dict[int, str]]:
    grades = select(GradingAssignment.window_id, GradingAssignment.category, Panelist.name).where(
        GradingAssignment.window_id.in_(window_ids), ~GradingAssignment.is_repeat
    )
    names: dict[int, dict[int, str]] = {window_id: {} for window_id in window_ids}
    for window_id, category, name in db.execute(_that_count(grades, study_ids)):
        earlier = names[window_id].get(category)
        names[window_id][category] = f"{earlier}, {name}" if earlier else name
    return names


def adjudications(db: Session, study_ids: list[int]) -> dict[int, Adjudication]:
    latest = (
        select(func.max(Adjudication.id))
        .join(StudyWindow)
        .where(StudyWindow.study_id.in_(study_ids))
        .group_by(Adjudication.window_id)
    )
    standing = select(Adjudication).where(
        Adjudication.id.in_(latest), Adjudication.category.is_not(None)
    )
    return {row.window_id: row for row in db.scalars(standing.order_by(Adjudication.id))}


def _that_count(grades: Select, study_ids: list[int]) -> Select:
    return (
        grades.join(Panelist, Panelist.id == GradingAssignment.panelist_id)
        .where(Panelist.study_id.in_(study_ids), ~Panelist.withdrawn)
        .where(GradingAssignment.category.is_not(None))
        .order_by(GradingAssignment.id)
    )


def _frame(db: Session, query: Select) -> pd.DataFrame:
    return pd.read_sql(query, db.connection())
