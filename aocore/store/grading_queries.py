"""Human grades as tables, with the locus labels that their studies froze."""

import pandas as pd
from sqlalchemy import Select, exists, func, literal, select, true
from sqlalchemy.orm import Session

from aocore.store.grading_tables import Adjudication, GradingAssignment, Panelist, StudyWindow
from aocore.store.tables import Visit
from aocore.store.visit_tables import BOX
from aocore.studies.reference import settle

_BOX = [getattr(StudyWindow, name) for name in BOX]
_WINDOWS = select(
    StudyWindow.study_id,
    StudyWindow.id.label("window_id"),
    Visit.subject_id,
    StudyWindow.visit_id,
    *_BOX,
    StudyWindow.locus,
    StudyWindow.meridian,
    StudyWindow.eccentricity_deg,
    StudyWindow.position,
    StudyWindow.lape,
).join_from(StudyWindow, Visit)


def study_windows(db: Session, study_id: int | None = None) -> pd.DataFrame:
    """The windows of one study or all, with their `basis` and reference `category`."""
    in_study = true() if study_id is None else StudyWindow.study_id == study_id
    windows = _frame(db, _WINDOWS.where(in_study).order_by(StudyWindow.id))
    return windows.join(reference_status(db, study_id), on="window_id")


def reference_status(db: Session, study_id: int | None = None) -> pd.DataFrame:
    """`basis` and reference `category` by window id."""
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
            func.count(GradingAssignment.id).label("asked"),
            func.count(GradingAssignment.category).label("answered"),
            func.min(GradingAssignment.category).label("lowest"),
            func.max(GradingAssignment.category).label("highest"),
            adjudicated.scalar_subquery().label("adjudicated"),
        )
        .outerjoin(GradingAssignment, counts)
        .where(true() if study_id is None else StudyWindow.study_id == study_id)
        .group_by(StudyWindow.id)
    )
    return settle(_frame(db, tallies).set_index("id"))


def reference_grades(db: Session) -> pd.DataFrame:
    """The settled windows of all studies. Of those that share pixels or a place, the latest."""
    windows = study_windows(db).dropna(subset="category").astype({"category": int})
    windows = windows.drop_duplicates(BOX, keep="last")
    superseded = windows.duplicated(["visit_id", "locus", "position"], keep="last")
    return windows[~superseded | windows.position.isna()].reset_index(drop=True)


def panel_grades(db: Session, study_id: int) -> pd.DataFrame:
    """`window`, `grader` and `category` of the grades that count, repeats after first showings."""
    grades = (
        select(
            GradingAssignment.window_id.label("window"),
            Panelist.name.label("grader"),
            GradingAssignment.category,
        )
        .join(Panelist)
        .where(
            Panelist.study_id == study_id,
            ~Panelist.withdrawn,
            GradingAssignment.category.is_not(None),
        )
        .order_by(GradingAssignment.id)
    )
    return _frame(db, grades)


def human_grades(db: Session) -> pd.DataFrame:
    """Standing grades with `grader` and `kind`: grade, repeat, withdrawn or adjudication."""
    kind = func.iif(
        Panelist.withdrawn, "withdrawn", func.iif(GradingAssignment.is_repeat, "repeat", "grade")
    )
    grades = (
        _WINDOWS.add_columns(
            Panelist.name.label("grader"), kind.label("kind"), GradingAssignment.category
        )
        .join(GradingAssignment, GradingAssignment.window_id == StudyWindow.id)
        .join(Panelist, Panelist.id == GradingAssignment.panelist_id)
        .where(GradingAssignment.category.is_not(None))
    )
    latest = select(func.max(Adjudication.id)).group_by(Adjudication.window_id)
    adjudications = (
        _WINDOWS.add_columns(
            Adjudication.entered_by, literal("adjudication"), Adjudication.category
        )
        .join(Adjudication, Adjudication.window_id == StudyWindow.id)
        .where(Adjudication.id.in_(latest), Adjudication.category.is_not(None))
    )
    both = select(grades.union_all(adjudications).subquery())
    return _frame(db, both.order_by("window_id", "kind", "grader"))


def graded_window_count(db: Session, visit_id: int) -> int:
    """How many of a visit's windows someone has graded in a study."""
    graded = exists().where(
        GradingAssignment.window_id == StudyWindow.id, GradingAssignment.category.is_not(None)
    )
    adjudicated = exists().where(Adjudication.window_id == StudyWindow.id)
    boxes = select(*_BOX).where(StudyWindow.visit_id == visit_id, graded | adjudicated).distinct()
    return len(db.execute(boxes).all())


def _frame(db: Session, query: Select) -> pd.DataFrame:
    return pd.read_sql(query, db.connection())
