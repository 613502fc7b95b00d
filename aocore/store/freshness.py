"""The one definition of "up to date", for an image and for a visit.

They are SQL expressions, so that one visit's page and a table of thousands use the same.
"""

from collections.abc import Iterable
from enum import StrEnum

from sqlalchemy import ColumnElement, case, delete, exists, select, tuple_
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import Session, aliased

from aocore.store.freshness_tables import UnfinishedImport
from aocore.store.sign_off_tables import SignOff, is_signed_off
from aocore.store.tables import Image, Job, JobState, StoredAnalysis, Visit


class Lag(StrEnum):
    """Why a visit's results are not up to date, in the words that people are shown."""

    IMPORT_UNFINISHED = (
        "Its import is under way or was cut off, so images may be missing. If no import is "
        "running, import the same files again."
    )
    IMAGES_WAITING = "Some of its images have yet to be analysed."
    MEASURING = "It is being stitched and measured again."
    MEASURING_FAILED = "Stitching and measuring it failed, and has to be tried again."
    # From here on its own montage and windows are current; from the next, its regions too.
    FOLLOWING = "Its regions have yet to be measured, and compared with the eye's other visits."
    COMPARING = "It will be compared with the eye's other visits once they have been measured."


# An image that was refused has its answer, in `Image.error`, and waits for nothing.
IMAGE_IS_PENDING = Image.error.is_(None) & ~exists().where(
    StoredAnalysis.image_id == Image.id, ~StoredAnalysis.stale
).correlate_except(StoredAnalysis)

_UNFINISHED = Job.ended_at.is_(None)
_FAILED = Job.state == JobState.FAILED


def _has_job(name: str, state: ColumnElement[bool]) -> ColumnElement[bool]:
    return Visit.id.in_(select(Job.visit_id).where(Job.kind == name, state).correlate(None))


def _eye_is_being_measured() -> ColumnElement[bool]:
    other = aliased(Visit)
    is_due = (Job.kind == "rebuild-visit") & _UNFINISHED
    is_due |= (Job.kind == "follow-eye") & (_UNFINISHED | _FAILED)
    eyes = select(other.subject_id, other.eye).join(Job, Job.visit_id == other.id).where(is_due)
    return tuple_(Visit.subject_id, Visit.eye).in_(eyes.correlate(None))


VISIT_LAG = case(
    # It was up to date when it was signed off, and nothing has changed it since.
    (Visit.id.in_(select(SignOff.visit_id).correlate(None)), None),
    (Visit.id.in_(select(UnfinishedImport.visit_id)), Lag.IMPORT_UNFINISHED.value),
    (
        exists().where(Image.visit_id == Visit.id, IMAGE_IS_PENDING).correlate_except(Image),
        Lag.IMAGES_WAITING.value,
    ),
    (_has_job("rebuild-visit", _UNFINISHED), Lag.MEASURING.value),
    (_has_job("rebuild-visit", _FAILED), Lag.MEASURING_FAILED.value),
    (_has_job("follow-eye", _UNFINISHED | _FAILED), Lag.FOLLOWING.value),
    (_eye_is_being_measured(), Lag.COMPARING.value),
)


def visit_lag(db: Session, visit_id: int) -> Lag | None:
    """Return why a visit is not up to date, or None if it is."""
    lag = db.scalar(select(VISIT_LAG).select_from(Visit).where(Visit.id == visit_id))
    return None if lag is None else Lag(lag)


def import_started(db: Session, visit_id: int) -> None:
    """Mark a visit as incomplete. Call it in the transaction that stores one of its files."""
    if not is_signed_off(db, visit_id):
        db.execute(insert(UnfinishedImport).values(visit_id=visit_id).on_conflict_do_nothing())


def import_finished(db: Session, visit_ids: Iterable[int]) -> None:
    """Mark visits as complete, once an import has been through all their files."""
    marked = set(db.scalars(select(UnfinishedImport.visit_id)))
    for visit_id in marked.intersection(visit_ids):
        db.execute(delete(UnfinishedImport).filter_by(visit_id=visit_id))
