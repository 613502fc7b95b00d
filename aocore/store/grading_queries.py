"""What anyone may know of a grading study's work, because it gives away no grade."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from aocore.store.grading_tables import Adjudication, GradingAssignment, StudyWindow
from aocore.store.visit_tables import BOX


def graded_window_count(db: Session, visit_id: int) -> int:
    """Count the visit's windows that someone has graded in a study."""
    graded = exists().where(
        GradingAssignment.window_id == StudyWindow.id, GradingAssignment.category.is_not(None)
    )
    adjudicated = exists().where(Adjudication.window_id == StudyWindow.id)
    boxes = select(*(getattr(StudyWindow, name) for name in BOX)).distinct()
    return len(
        db.execute(boxes.where(StudyWindow.visit_id == visit_id, graded | adjudicated)).all()
    )
