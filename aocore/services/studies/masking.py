"""The one way to other people's grades, which keeps a study's graders masked.

Every reader here starts from `_admit`. It leaves out the studies in which this person still has
windows to grade, and it locks their own grades in the rest: a grade given after seeing others' is
not independent. Only this module may import `store.grade_queries`, which `lint-imports` checks.
"""

import pandas as pd
from sqlalchemy import exists, select, update
from sqlalchemy.orm import aliased

from aocore.errors import NotAllowedError
from aocore.services.auth.access import Call
from aocore.store import grade_queries as queries
from aocore.store.grading_tables import (
    Adjudication,
    GradingAssignment,
    Panelist,
    Study,
    StudyWindow,
)
from aocore.store.tables import utc_now
from aocore.store.visit_tables import BOX

HAS_WINDOWS_LEFT = exists().where(
    GradingAssignment.panelist_id == Panelist.id, GradingAssignment.category.is_(None)
)


def masked_studies(call: Call) -> list[int]:
    """Return the studies in which this person still has windows to grade."""
    mine = select(Panelist.study_id).filter_by(name=call.name, withdrawn=False)
    return list(call.db.scalars(mine.where(HAS_WINDOWS_LEFT)))


def study_windows(call: Call, study_id: int | None = None) -> pd.DataFrame:
    """Return the windows of one study or all, with the columns that `settle` gives them."""
    return queries.study_windows(call.db, _admit(call, study_id))


def reference_status(call: Call, study_id: int | None = None) -> pd.DataFrame:
    """Return the columns of `settle` by window id."""
    return queries.reference_status(call.db, _admit(call, study_id))


def reference_grades(call: Call) -> pd.DataFrame:
    """Return all studies' settled windows. Of those that share pixels or a place, the latest."""
    windows = study_windows(call).dropna(subset="category").astype({"category": int})
    windows = windows.drop_duplicates(BOX, keep="last")
    superseded = windows.duplicated(["visit_id", "locus", "position"], keep="last")
    return windows[~superseded | windows.position.isna()].reset_index(drop=True)


def graders_grades(call: Call, study_id: int | None = None) -> pd.DataFrame:
    """Return the grades that count, each with its window, `grader` and `kind`: grade or repeat."""
    return queries.graders_grades(call.db, _admit(call, study_id))


def votes(call: Call, study_id: int, window_ids: list[int]) -> dict[int, dict[int, str]]:
    """Return, for each window, the names of the graders who gave each category."""
    return queries.votes(call.db, _admit(call, study_id), window_ids)


def adjudications(call: Call, study_id: int) -> dict[int, Adjudication]:
    """Return the adjudication that stands for each window that has one, oldest first."""
    return queries.adjudications(call.db, _admit(call, study_id))


def _admit(call: Call, study_id: int | None) -> list[int]:
    """Return the studies whose grades this person may see: the one named, or else all of them."""
    masked = masked_studies(call)
    if study_id in masked:
        raise NotAllowedError(
            "You are a masked grader in this study. Finish your own windows on the Grade page "
            "before you see anyone else's grades."
        )
    wanted = call.db.scalars(select(Study.id)) if study_id is None else [study_id]
    visible = [number for number in wanted if number not in masked]
    _lock_own_grades(call, visible)
    return visible


def _lock_own_grades(call: Call, study_ids: list[int]) -> None:
    other = aliased(Panelist)
    graded_by_others = exists().where(
        other.study_id == Panelist.study_id,
        other.id != Panelist.id,
        GradingAssignment.panelist_id == other.id,
        GradingAssignment.category.is_not(None),
    )
    adjudicated = exists().where(
        StudyWindow.study_id == Panelist.study_id, Adjudication.window_id == StudyWindow.id
    )
    newly_unmasked = (
        Panelist.name == call.name,
        Panelist.study_id.in_(study_ids),
        Panelist.unmasked_at.is_(None),
        graded_by_others | adjudicated,
    )
    if call.db.scalar(select(Panelist.id).where(*newly_unmasked).limit(1)) is None:
        return
    with call.store.write() as db:
        lock = update(Panelist).where(*newly_unmasked).values(unmasked_at=utc_now())
        for study_id in db.scalars(lock.returning(Panelist.study_id)).all():
            call.record("saw others' grades, which locks their own", f"study {study_id}")
