"""The columns that a study's sheets bring beside the patient factors, and their values."""

from sqlalchemy import String
from sqlalchemy.orm import Mapped, mapped_column

from aocore.store.tables import IDS_NEVER_REUSED, Base, parent


class OwnColumn(Base):
    """A column named by its heading. A visit's value stands in front of its subject's."""

    __tablename__ = "own_columns"
    __table_args__ = IDS_NEVER_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(String(collation="NOCASE"), unique=True)
    # True while `float` reads every one of its values.
    is_number: Mapped[bool]
    # Until someone says so, it may name a patient, and no export holds it.
    free_of_identity: Mapped[bool] = mapped_column(default=False)


class SubjectValue(Base):
    __tablename__ = "subject_values"

    subject_id: Mapped[int] = parent("subjects.id", primary_key=True)
    column_id: Mapped[int] = parent("own_columns.id", primary_key=True)
    value: Mapped[str]


class VisitValue(Base):
    __tablename__ = "visit_values"

    visit_id: Mapped[int] = parent("visits.id", primary_key=True)
    column_id: Mapped[int] = parent("own_columns.id", primary_key=True)
    value: Mapped[str]
