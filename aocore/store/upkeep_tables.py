"""What the store must remember in order to delete the right things, and only those."""

from enum import StrEnum

from sqlalchemy import String, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from aocore.store.tables import IDS_NEVER_REUSED, Base, parent


class KnownFile(Base):
    """A file that this database has stored. Once no row refers to it, it may be deleted."""

    __tablename__ = "known_files"

    sha256: Mapped[str] = mapped_column(String(64), primary_key=True)


class RemovalKind(StrEnum):
    SUBJECT = "subject"
    VISIT = "visit"
    IMAGE = "image"
    PICTURE = "picture"
    ACCOUNT = "account"
    # Taken from one owner and given to another. An older backup still has it under the first.
    MOVED_VISIT = "moved visit"
    MOVED_IMAGE = "moved image"
    # Made one with another visit. Its key is both ids, its own first.
    JOINED_VISIT = "joined visit"


class Removal(Base):
    """A record that was erased, removed or moved. `key` is its id, or an account's name."""

    __tablename__ = "removals"
    __table_args__ = (UniqueConstraint("kind", "key"), IDS_NEVER_REUSED)

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    key: Mapped[str]


class MergedSubject(Base):
    """A duplicate that was merged into a subject. Older backups hold the person under its id."""

    __tablename__ = "merged_subjects"

    duplicate_id: Mapped[int] = mapped_column(primary_key=True)
    subject_id: Mapped[int] = parent("subjects.id")
