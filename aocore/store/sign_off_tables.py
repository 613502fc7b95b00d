"""Signed-off visits, and the guard that keeps their results as they were.

Work over the whole site, such as a model switch, passes over them by `IN_SIGNED_OFF_VISIT`.
A person's change to one visit is refused by `require_open`, which also runs by itself whenever a
visit's or an image's row is about to be saved.
"""

import datetime as dt

from sqlalchemy import event, exists, inspect, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from aocore.errors import InputError
from aocore.store.tables import Base, Image, Visit, parent, utc_now

# The columns of a visit that its results depend on. The others, such as acuity, stay editable.
_DECIDING_COLUMNS = ("subject_id", "eye", "date", "axial_length_mm")


class SignedOffError(InputError):
    """A change would alter the results of a signed-off visit."""


class SignOff(Base):
    """Reopening deletes the row; the audit trail keeps the history."""

    __tablename__ = "sign_offs"

    visit_id: Mapped[int] = parent("visits.id", primary_key=True)
    signed_by: Mapped[str]
    signed_at: Mapped[dt.datetime] = mapped_column(default=utc_now)
    version: Mapped[str]
    model: Mapped[str]
    model_sha256: Mapped[str]
    # The grading model itself, so that the visit's pages can go on using it.
    model_json: Mapped[str]


IN_SIGNED_OFF_VISIT = exists().where(SignOff.visit_id == Image.visit_id)


def is_signed_off(db: Session, visit_id: int | None) -> bool:
    return db.scalar(select(SignOff.visit_id).where(SignOff.visit_id == visit_id)) is not None


def require_open(db: Session, *visit_ids: int | None) -> None:
    """Raise `SignedOffError` if any of these visits is signed off."""
    for visit_id in visit_ids:
        if visit_id is not None and is_signed_off(db, visit_id):
            raise SignedOffError(
                f"Visit {visit_id} is signed off, so its results cannot change. "
                "Reopen it on the Visit page first."
            )


@event.listens_for(Session, "before_flush")
def _refuse_changes_to_signed_off_visits(db: Session, *_: object) -> None:
    """Refuse to add, change or remove a signed-off visit's images, or to correct the visit.

    Erasing a whole visit or subject stays possible.
    """
    for row in (*db.new, *db.dirty, *db.deleted):
        if isinstance(row, Image) and (row not in db.dirty or db.is_modified(row)):
            require_open(db, row.visit_id, *inspect(row).attrs.visit_id.history.deleted)
        elif isinstance(row, Visit) and row in db.dirty:
            columns = inspect(row).attrs
            if any(columns[name].history.has_changes() for name in _DECIDING_COLUMNS):
                require_open(db, row.id)
